// Keeps the counters, and says what they did in each phase and for each token.
#pragma once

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
  std::vector<const SensorSeries*> all_of(const trace::Quantity& quantity) const;

  std::vector<SensorTotal> over(std::vector<Interval> intervals) const;
  std::vector<SensorTotal> over_recording() const;
  std::vector<SensorTotal> over_phases(std::span<const Phase* const> phases) const;
  void describe(std::span<TokenRow> tokens) const;
  void describe(std::span<RequestRow> requests) const;

 private:
  const trace::Reader* reader_;
  std::map<std::pair<trace::TrackId, trace::StringId>, SensorSeries> sensors_;
};

// Such as "thread 12", where a counter lies on a thread's own track.
std::string subject_of(const trace::Track& track, const trace::Definitions& defined);

// Over all subjects, the sum of what a cumulative quantity surely gained, or of a level's highest
// values.
std::optional<double> total_of(std::span<const SensorTotal> sensors,
                               const trace::Quantity& quantity,
                               const std::optional<std::string>& phase);
// The subject whose level rose highest, or null.
const SensorTotal* highest_of(std::span<const SensorTotal> sensors, const trace::Quantity& quantity,
                              const std::optional<std::string>& phase);
std::optional<double> instructions_per_cycle(std::span<const SensorTotal> sensors,
                                             const std::optional<std::string>& phase);

}  // namespace lmprof::analysis
