// Summarizes counters over intervals of time: the gain of a cumulative one, or the mean and range
// of a level.
#include "analysis/sensors/sensor_totals.h"

#include <algorithm>
#include <cmath>

#include "analysis/phases/by_kind.h"

namespace lmprof::analysis {
namespace {

using namespace trace::quantities;

// What a counter gained between two samples is shared out by time. At a phase's first begin and
// last end that can be far off: page faults from loading would leak into decode. So `min` leaves
// those two steps out, and `max` takes all of them.
void add_up_rise(const Series& series, std::span<const Interval> intervals, SensorTotal& total) {
  constexpr double kSlackNs = 50e3;
  const Interval first = series.step_around(intervals.front().begin, kSlackNs);
  const Interval last = series.step_around(intervals.back().end, kSlackNs);
  const double inner = series.rise(intervals, {first.end, last.begin});
  const std::vector<Interval> edges = merged({first, last});
  total.total = series.rise(intervals, series.extent());
  total.min = inner;
  total.max = inner + series.rise(edges, series.extent());
}

void add_up_level(const Series& series, std::span<const Interval> intervals, bool is_label,
                  SensorTotal& total) {
  const Series::Level level = series.level(intervals);
  const Series::Bounds& bounds = level.bounds;
  if (!is_label) total.mean = level.mean();
  total.min = is_label ? std::round(bounds.low) : bounds.low;
  total.max = is_label ? std::round(bounds.high) : bounds.high;
}

// The intervals must be in order and not overlap. No value if the sensor has no samples from them.
std::optional<SensorTotal> total_over(const SensorSeries& sensor,
                                      std::span<const Interval> intervals) {
  intervals = within_reach(intervals, sensor.series.extent());
  if (intervals.empty()) return std::nullopt;
  SensorTotal total{sensor.subject, sensor.quantity, sensor.unit};
  const trace::Quantity::Kind kind = kind_of(sensor.quantity);
  kind == kCumulative ? add_up_rise(sensor.series, intervals, total)
                      : add_up_level(sensor.series, intervals, kind == kLabel, total);
  return total;
}

}  // namespace

std::string subject_of(const trace::Track& track, const trace::Definitions& defined) {
  return track.kind == trace::TrackKind::kThread ? "thread " + std::to_string(track.tid)
                                                 : defined[track.name];
}

void SensorTotals::add(const trace::Counter& counter) {
  // A larger value could overflow the integral over time.
  constexpr double kLargest = 1e100;
  if (std::isnan(counter.value) || std::abs(counter.value) > kLargest) return;
  const trace::Definitions& defined = reader_->definitions();
  groups_.reset();
  const auto [entry, is_new] = sensors_.try_emplace({counter.track, counter.name});
  if (is_new)
    entry->second = {subject_of(defined[counter.track], defined), defined[counter.name],
                     defined[counter.unit], defined[counter.track].pid};
  entry->second.series.add(reader_->to_ns(counter.track, counter.time), counter.value);
}

void SensorTotals::restore(Key key, SensorSeries sensor) {
  groups_.reset();
  sensors_[key] = std::move(sensor);
}

void SensorTotals::keep_last(double ns, const std::function<bool(std::int32_t)>& is_alive) {
  groups_.reset();
  std::erase_if(sensors_, [&](const auto& entry) { return !is_alive(entry.second.pid); });
  for (auto& [key, sensor] : sensors_) sensor.series.forget_before(sensor.series.extent().end - ns);
}

const SensorTotals::Groups& SensorTotals::groups() const {
  if (groups_) return *groups_;
  Groups& made = groups_.emplace();
  for (const auto& [key, sensor] : sensors_) {
    made.all.members.push_back(&sensor);
    Group& group = made.by_quantity[sensor.quantity];
    group.members.push_back(&sensor);
    if (sensor.quantity == kCore.name) group.by_subject.emplace(sensor.subject, &sensor);
  }
  const auto index = [](Group& group) {
    std::vector<Interval> extents;
    extents.reserve(group.members.size());
    for (const SensorSeries* sensor : group.members) extents.push_back(sensor->series.extent());
    group.extents = OverlapIndex(extents);
  };
  index(made.all);
  for (auto& [quantity, group] : made.by_quantity) index(group);
  return made;
}

const SensorTotals::Group& SensorTotals::group_of(const trace::Quantity& quantity) const {
  static const Group kNone;
  const auto found = groups().by_quantity.find(quantity.name);
  return found != groups().by_quantity.end() ? found->second : kNone;
}

std::vector<const SensorSeries*> SensorTotals::Group::meeting(
    std::span<const Interval> times) const {
  std::vector<const SensorSeries*> found;
  for (const std::size_t place : extents.meeting(times)) found.push_back(members[place]);
  return found;
}

const std::vector<const SensorSeries*>& SensorTotals::all_of(
    const trace::Quantity& quantity) const {
  return group_of(quantity).members;
}

std::vector<const SensorSeries*> SensorTotals::all_of(const trace::Quantity& quantity,
                                                      std::span<const Interval> times) const {
  return group_of(quantity).meeting(times);
}

const Series* SensorTotals::cores_of(const std::string& thread) const {
  const auto& by_subject = group_of(kCore).by_subject;
  const auto found = by_subject.find(thread);
  return found != by_subject.end() ? &found->second->series : nullptr;
}

// Each count of a process has a first sample of zero at that time.
std::map<std::int32_t, double> SensorTotals::process_starts() const {
  std::map<std::int32_t, double> starts_ns;
  for (const SensorSeries* faults : all_of(trace::quantities::kMinorFaults))
    starts_ns[faults->pid] = faults->series.extent().begin;
  return starts_ns;
}

std::vector<SensorTotal> SensorTotals::over(std::vector<Interval> intervals) const {
  std::vector<SensorTotal> totals;
  intervals = merged(std::move(intervals));
  for (const SensorSeries* sensor : groups().all.meeting(intervals)) {
    if (auto total = total_over(*sensor, intervals)) totals.push_back(std::move(*total));
  }
  return totals;
}

std::vector<SensorTotal> SensorTotals::over_recording() const {
  return over({Interval{-kNever, kNever}});
}

std::vector<SensorTotal> SensorTotals::over_phases(std::span<const Phase* const> phases) const {
  std::map<std::string, std::vector<Interval>> by_label;
  ByKind<std::vector<Interval>*> known;
  for (const Phase* phase : phases) {
    known.of(*phase, [&] { return &by_label[label_of(*phase, reader_->definitions())]; })
        ->push_back(phase->time);
  }
  std::vector<SensorTotal> totals;
  for (auto& [label, intervals] : by_label) {
    for (SensorTotal& total : over(std::move(intervals)))
      totals.emplace_back(std::move(total)).phase = label;
  }
  return totals;
}

void SensorTotals::describe(std::span<TokenRow> tokens) const {
  const auto fill = [&](const trace::Quantity& quantity, std::optional<double> TokenRow::*field) {
    for (const SensorSeries* sensor : all_of(quantity)) {
      for (TokenRow& token : tokens) {
        const Interval time = token.time();
        if (within_reach({&time, 1}, sensor->series.extent()).empty()) continue;
        const Series::Level level = sensor->series.level({&time, 1});
        token.*field = std::max((token.*field).value_or(0), level.mean());
      }
    }
  };
  fill(kCpuFrequency, &TokenRow::cpu_mhz);
  fill(kGpuFrequency, &TokenRow::gpu_mhz);
  fill(kTemperature, &TokenRow::temperature_c);
}

void SensorTotals::describe(std::span<RequestRow> requests) const {
  const auto fill = [&](const trace::Quantity& quantity, std::optional<double> RequestRow::*field) {
    for (RequestRow& request : requests) {
      const Interval time{request.begin_ms * kNsPerMs,
                          (request.begin_ms + request.total_ms) * kNsPerMs};
      for (const SensorSeries* sensor : all_of(quantity, {&time, 1})) {
        if (const std::optional<SensorTotal> total = total_over(*sensor, {&time, 1}))
          request.*field = std::max(request.*field, total->max);
      }
    }
  };
  fill(kResidentMemory, &RequestRow::memory_bytes);
  fill(kTemperature, &RequestRow::temperature_c);
}

std::optional<double> total_of(std::span<const SensorTotal> sensors,
                               const trace::Quantity& quantity,
                               const std::optional<std::string>& phase) {
  std::optional<double> sum;
  for (const SensorTotal& sensor : sensors) {
    if (sensor.quantity == quantity.name && sensor.phase == phase)
      sum = sum.value_or(0) + (sensor.total ? sensor.min : sensor.max).value_or(0);
  }
  return sum;
}

const SensorTotal* highest_of(std::span<const SensorTotal> sensors, const trace::Quantity& quantity,
                              const std::optional<std::string>& phase) {
  const SensorTotal* highest = nullptr;
  for (const SensorTotal& sensor : sensors) {
    if (sensor.quantity == quantity.name && sensor.phase == phase &&
        (highest == nullptr || sensor.max > highest->max))
      highest = &sensor;
  }
  return highest;
}

std::optional<double> instructions_per_cycle(std::span<const SensorTotal> sensors,
                                             const std::optional<std::string>& phase) {
  const double cycles = total_of(sensors, kCycles, phase).value_or(0);
  if (cycles <= 0) return std::nullopt;
  return total_of(sensors, kInstructions, phase).value_or(0) / cycles;
}

}  // namespace lmprof::analysis
