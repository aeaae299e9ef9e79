// Summarizes counters over intervals of time: the gain of a cumulative one, or the mean and range
// of a level.
#include "analysis/sensors/sensor_totals.h"

#include <algorithm>
#include <cmath>

namespace lmprof::analysis {
namespace {

using namespace trace::quantities;

double rise_in(const Series& series, std::span<const Interval> intervals, Interval within) {
  double sum = 0;
  for (const Interval& interval : intervals) {
    const Interval part{std::max(interval.begin, within.begin), std::min(interval.end, within.end)};
    if (part.length() > 0) sum += series.at(part.end) - series.at(part.begin);
  }
  return sum;
}

// What a counter gained between two samples is shared out by time. At a phase's first begin and
// last end that can be far off: page faults from loading would leak into decode. So `min` leaves
// those two steps out, and `max` takes all of them.
void add_up_rise(const Series& series, std::span<const Interval> intervals, SensorTotal& total) {
  constexpr double kSlackNs = 50e3;
  const Interval first = series.step_around(intervals.front().begin, kSlackNs);
  const Interval last = series.step_around(intervals.back().end, kSlackNs);
  const double inner = rise_in(series, intervals, {first.end, last.begin});
  const std::vector<Interval> edges = merged({first, last});
  total.total = rise_in(series, intervals, series.extent());
  total.min = inner;
  total.max = inner + rise_in(series, edges, series.extent());
}

void add_up_level(const Series& series, std::span<const Interval> intervals, bool is_label,
                  SensorTotal& total) {
  double area = 0;
  double length = 0;
  Series::Bounds bounds{kNever, -kNever};
  for (const Interval& whole : intervals) {
    const Interval part{std::max(whole.begin, series.extent().begin),
                        std::min(whole.end, series.extent().end)};
    area += series.integral(part);
    length += part.length();
    const Series::Bounds more = series.bounds(part);
    bounds = {std::min(bounds.low, more.low), std::max(bounds.high, more.high)};
  }
  if (!is_label) total.mean = length > 0 ? area / length : bounds.high;
  total.min = is_label ? std::round(bounds.low) : bounds.low;
  total.max = is_label ? std::round(bounds.high) : bounds.high;
}

// The intervals must be in order and not overlap. No value if the sensor has no samples from them.
std::optional<SensorTotal> total_over(const SensorSeries& sensor,
                                      std::span<const Interval> intervals) {
  const Interval extent = sensor.series.extent();
  // The second search starts at the first one's result, since in a damaged trace an interval may
  // end before it begins.
  const auto first = std::ranges::partition_point(
      intervals, [&](const Interval& each) { return each.end < extent.begin; });
  intervals = {first, std::partition_point(first, intervals.end(), [&](const Interval& each) {
                 return each.begin <= extent.end;
               })};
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
  const auto [entry, is_new] = sensors_.try_emplace({counter.track, counter.name});
  if (is_new)
    entry->second = {subject_of(defined[counter.track], defined), defined[counter.name],
                     defined[counter.unit], defined[counter.track].pid};
  entry->second.series.add(reader_->to_ns(counter.track, counter.time), counter.value);
}

void SensorTotals::keep_last(double ns, const std::function<bool(std::int32_t)>& is_alive) {
  std::erase_if(sensors_, [&](const auto& entry) { return !is_alive(entry.second.pid); });
  for (auto& [key, sensor] : sensors_) sensor.series.forget_before(sensor.series.extent().end - ns);
}

std::vector<const SensorSeries*> SensorTotals::all_of(const trace::Quantity& quantity) const {
  std::vector<const SensorSeries*> found;
  for (const auto& [key, sensor] : sensors_) {
    if (sensor.quantity == quantity.name) found.push_back(&sensor);
  }
  return found;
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
  for (const auto& [key, sensor] : sensors_) {
    if (auto total = total_over(sensor, intervals)) totals.push_back(std::move(*total));
  }
  return totals;
}

std::vector<SensorTotal> SensorTotals::over_recording() const {
  return over({Interval{-kNever, kNever}});
}

std::vector<SensorTotal> SensorTotals::over_phases(std::span<const Phase* const> phases) const {
  std::map<std::string, std::vector<Interval>> by_label;
  for (const Phase* phase : phases)
    by_label[label_of(*phase, reader_->definitions())].push_back(phase->time);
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
        const std::optional<SensorTotal> total = total_over(*sensor, {&time, 1});
        if (total) token.*field = std::max((token.*field).value_or(0), total->mean.value_or(0));
      }
    }
  };
  fill(kCpuFrequency, &TokenRow::cpu_mhz);
  fill(kGpuFrequency, &TokenRow::gpu_mhz);
  fill(kTemperature, &TokenRow::temperature_c);
}

void SensorTotals::describe(std::span<RequestRow> requests) const {
  const auto fill = [&](const trace::Quantity& quantity, std::optional<double> RequestRow::*field) {
    for (const SensorSeries* sensor : all_of(quantity)) {
      for (RequestRow& request : requests) {
        const Interval time{request.begin_ms * kNsPerMs,
                            (request.begin_ms + request.total_ms) * kNsPerMs};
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
