// What the findings may ask about one segment of a run, or about all of it.
#pragma once

#include <fmt/core.h>

#include <functional>

#include "analysis/findings/findings.h"
#include "engines/engine.h"
#include "stats/quantiles.h"

namespace lmprof::analysis::findings {

class Evidence : public Run {
 public:
  Evidence(const Run& run, const WholeRun& of_run, const Segment& own, const OwnRows& its_rows);

  const WholeRun& whole;
  const Segment& segment;
  const OwnRows& rows;
  const Totals& totals;
  const engines::Engine& engine;  // whose settings the user can change
  // The time spent making tokens, from encoding to detokenize. Without phases, the whole recording
  // or what a filter selects.
  double busy_ms = 0;

  // An empty total if the phase did not occur.
  const PhaseTotal& phase(const char* name) const;
  bool is_significant(double ms) const { return ms >= busy_ms / 10 && ms >= 5; }
  bool uses_gpu_in(const char* name) const { return phase(name).uses_gpu; }
  double kernels_ms(const std::function<bool(const KernelTotal&)>& counts) const;
  double fused_attention_ms(const char* phase) const;
  const std::vector<const Phase*>& own_phases() const;  // those that finished

  // The segment's property, or else the recording's.
  std::optional<double> number(const std::string& key) const;
  std::string text(const std::string& key) const;

  // How many CPUs the engine can use, given its affinity, its cgroup's quota and parked cores. The
  // text names the tightest of those limits.
  std::pair<double, const char*> usable_cpus() const;
  // The time in which these phases' threads were ready to run but had no core, on the thread where
  // it is longest. It counts from each evaluation to the next, since the scheduler often takes the
  // core just as a token is printed.
  double run_queue_ms(std::span<const char* const> names) const;
  // Those same times, and the sensors over them.
  const std::vector<Interval>& times_throughout(std::span<const char* const> names) const;
  std::vector<SensorTotal> sensors_throughout(std::span<const char* const> names) const {
    return sensors.over(times_throughout(names));
  }
  // The part of the device's limits that the phase's threads can reach.
  double share_of_cores(const char* phase) const;
  std::optional<double> threads(const char* phase) const;
  int fewer_threads() const;
  // The most tokens that the settings let the engine evaluate at once.
  double largest_batch() const;
  // Whether some prompt's batch was long enough for a smaller batch size to cut it.
  bool has_large_batches() const {
    return std::ranges::any_of(summary.batches,
                               [](const BatchRow& batch) { return batch.tokens > 256; });
  }
  // Whether its ops are so short, or so unknown, that the hardware's limits say nothing about them.
  bool is_toy() const;

  // Those with the model's weights, on the CPU, in prefill and decode.
  struct Multiplication {
    std::string_view phase;
    const KernelTotals::Sum* sum;
    engines::OpCost one;
    bool is_on_blas;
  };
  std::vector<Multiplication> multiplications() const;

 private:
  // Several checks ask for these, and each takes a pass over the phases.
  mutable std::optional<std::vector<const Phase*>> own_phases_;
  mutable std::map<std::vector<std::string_view>, std::vector<Interval>> times_throughout_;
};

inline double ratio(double part, auto whole) {
  return whole > 0 ? part / static_cast<double>(whole) : 0;
}

// `items` must not be empty.
template <class Item>
double median_of(std::span<const Item> items, auto value_of) {
  std::vector<double> values(items.size());
  std::transform(items.begin(), items.end(), values.begin(), value_of);
  return stats::median(std::move(values));
}

}  // namespace lmprof::analysis::findings
