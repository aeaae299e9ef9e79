// Keeps the samples of each counter (clocks, temperatures, page faults and so on), and summarizes
// them for each phase, token and request.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "analysis/phases/phase_log.h"
#include "analysis/sensors/series.h"
#include "trace/quantities.h"

namespace lmprof::analysis {

struct SensorSeries {
  std::string subject;
  std::string quantity;
  std::string unit;
  std::int32_t pid = 0;  // of the process that it is about, if any
  Series series;
};

class SensorTotals {
 public:
  explicit SensorTotals(const trace::Reader& reader) : reader_(&reader) {}

  void add(const trace::Counter& counter);
  // Bounds the memory for a growing trace. It keeps the last `ns` of each sensor's samples, and
  // forgets the sensors of processes that have ended.
  void keep_last(double ns, const std::function<bool(std::int32_t pid)>& is_alive);
  std::vector<const SensorSeries*> all_of(const trace::Quantity& quantity) const;
  std::map<std::int32_t, double> process_starts() const;  // in ns, by id

  std::vector<SensorTotal> over(std::vector<Interval> intervals) const;
  std::vector<SensorTotal> over_recording() const;
  std::vector<SensorTotal> over_phases(std::span<const Phase* const> phases) const;
  void describe(std::span<TokenRow> tokens) const;
  void describe(std::span<RequestRow> requests) const;

 private:
  const trace::Reader* reader_;
  std::map<std::pair<trace::TrackId, trace::StringId>, SensorSeries> sensors_;
};

// What a counter is about: the name of its track, or for a thread's track such as "thread 12".
std::string subject_of(const trace::Track& track, const trace::Definitions& defined);

// Adds up a quantity over all subjects. A cumulative quantity gives the least that it can have
// gained, and a level gives its highest value.
std::optional<double> total_of(std::span<const SensorTotal> sensors,
                               const trace::Quantity& quantity,
                               const std::optional<std::string>& phase);
// The subject whose level rose highest, or null.
const SensorTotal* highest_of(std::span<const SensorTotal> sensors, const trace::Quantity& quantity,
                              const std::optional<std::string>& phase);
std::optional<double> instructions_per_cycle(std::span<const SensorTotal> sensors,
                                             const std::optional<std::string>& phase);

}  // namespace lmprof::analysis
