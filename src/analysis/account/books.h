// What the account is drawn up from.
#pragma once

#include <fmt/core.h>

#include "analysis/sensors/sensor_totals.h"
#include "analysis/totals/kernel_totals.h"

namespace lmprof::analysis {

struct Books {
  const Summary& summary;
  std::span<const Phase* const> phases;  // that pass the filter
  const KernelTotals::Sums& sums;
  const SensorTotals& sensors;
  const trace::Definitions& defined;
};

// Sets the account's stages. `selected` is the wall time, or under a filter the time that passes
// it.
void split_wait(const Books& books, const WallTime& selected, Account& account);
// Both need the stages.
std::vector<Avoidable> find_avoidable(const Books& books);
std::vector<Outlier> find_outliers(const Books& books);

void add_unneeded_work(const Books& books, std::vector<Avoidable>& list);

// Those that an earlier prompt had too. A passage is counted where it is recognised, which may be
// some tokens into the next batch.
inline double repeated_tokens(const trace::SequenceTokens& part) {
  constexpr double kMostCarriedOver = 64;
  return std::min<double>(part.tokens + kMostCarriedOver,
                          std::max(part.repeated, part.seen_before));
}

// The time that decode would save if its steps evaluated only so many tokens in all. Without a
// limit, that is the most it could save.
double decode_saved_ms(const PhaseTotal& decode, double tokens);
bool has_decode_limit(const PhaseTotal& decode);

// By segment: from the start of its process until its model is ready, where no phase shows that.
std::map<int, Interval> unseen_loads(const Books& books);

// What the kernel did for the engine's processes in the long gaps between their phases. No stack
// sample falls into that time.
struct SystemTime {
  double ms = 0;
  double page_faults = 0;
};
SystemTime system_time_between(const Books& books);

// The run in at most so many slices, for a chart.
std::vector<RunSlice> slice_run(const Books& books, Interval run, std::size_t count);

Stage stage_of(const std::string& phase);

// Such as "850 ms" or "3.9 s".
inline std::string time_text(double ms) {
  return ms >= 1000 ? fmt::format("{:.1f} s", ms / 1000)
                    : fmt::format("{:.{}f} ms", ms, ms < 10 ? 2 : 0);
}

// What the engine's threads lost to other work on their cores.
struct Contention {
  double queued_ms = 0;              // of the thread that waited longest
  std::vector<NamedTotal> programs;  // that ran meanwhile, with their CPU time; longest first

  explicit Contention(std::span<const SensorTotal> sensors);
  // Such as "python3 and cc1plus". Empty if none is known.
  std::string names() const;
};

}  // namespace lmprof::analysis
