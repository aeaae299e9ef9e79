// Keeps the samples of each counter (clocks, temperatures, page faults and so on), and summarizes
// them for each phase, token and request.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "analysis/overlap_index.h"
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

  using Key = std::pair<trace::TrackId, trace::StringId>;

  void add(const trace::Counter& counter);
  // Adds a sensor as `by_key` once had it.
  void restore(Key key, SensorSeries sensor);
  const std::map<Key, SensorSeries>& by_key() const { return sensors_; }
  // Bounds the memory for a growing trace. It keeps the last `ns` of each sensor's samples, and
  // forgets the sensors of processes that have ended.
  void keep_last(double ns, const std::function<bool(std::int32_t pid)>& is_alive);
  // The result is valid until the next `add` or `keep_last`.
  const std::vector<const SensorSeries*>& all_of(const trace::Quantity& quantity) const;
  // Only those with samples from these times, which must be in order and not overlap.
  std::vector<const SensorSeries*> all_of(const trace::Quantity& quantity,
                                          std::span<const Interval> times) const;
  // Which core a thread was on, by its subject. Null if that was not sampled.
  const Series* cores_of(const std::string& thread) const;
  std::map<std::int32_t, double> process_starts() const;  // in ns, by id

  std::vector<SensorTotal> over(std::vector<Interval> intervals) const;
  std::vector<SensorTotal> over_recording() const;
  std::vector<SensorTotal> over_phases(std::span<const Phase* const> phases) const;
  void describe(std::span<TokenRow> tokens) const;
  void describe(std::span<RequestRow> requests) const;

 private:
  // Every process and thread that ever lived has sensors, so most questions must pass most by.
  struct Group {
    std::vector<const SensorSeries*> members;
    OverlapIndex extents;
    std::map<std::string_view, const SensorSeries*> by_subject;  // only for cores

    std::vector<const SensorSeries*> meeting(std::span<const Interval> times) const;
  };
  struct Groups {
    Group all;
    std::map<std::string_view, Group> by_quantity;
  };

  const Groups& groups() const;
  const Group& group_of(const trace::Quantity& quantity) const;

  const trace::Reader* reader_;
  std::map<Key, SensorSeries> sensors_;
  mutable std::optional<Groups> groups_;  // made when first needed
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
