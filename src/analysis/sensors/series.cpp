// Interpolates and integrates a counter's samples. Each sample stores the integral up to it.
#include "analysis/sensors/series.h"

#include <algorithm>

#include "stats/quantiles.h"

namespace lmprof::analysis {

void Series::add(double ns, double value) {
  if (points_.empty()) return points_.push_back({ns, value, 0});
  const Point last = points_.back();
  ns = std::max(ns, last.ns);
  points_.push_back({ns, value, last.area + (ns - last.ns) * (last.value + value) / 2});
}

std::vector<Series::Point>::const_iterator Series::first_after(double ns) const {
  // Callers mostly move forward in time, so the search starts at the last result.
  auto from = points_.begin() + last_answer_;
  if (from != points_.begin() && from[-1].ns > ns) from = points_.begin();
  auto to = from;
  for (std::ptrdiff_t step = 2; to != points_.end() && to->ns <= ns; step *= 2) {
    from = to + 1;
    to += std::min(step, points_.end() - to);
  }
  const auto after = std::upper_bound(
      from, to, ns, [](double time, const Point& point) { return time < point.ns; });
  last_answer_ = std::max<std::ptrdiff_t>(0, after - points_.begin() - 1);
  return after;
}

double Series::at(double ns) const {
  const auto after = first_after(ns);
  if (after == points_.begin()) return after->value;
  const Point& before = after[-1];
  if (after == points_.end()) return before.value;
  return before.value + (after->value - before.value) * (ns - before.ns) / (after->ns - before.ns);
}

void Series::forget_before(double ns) {
  const auto after = first_after(ns);
  if (after != points_.begin()) points_.erase(points_.begin(), after - 1);
  last_answer_ = 0;
}

double Series::area_until(double ns) const {
  const Point& near = std::max(first_after(ns), points_.begin() + 1)[-1];
  return near.area + (ns - near.ns) * (near.value + at(ns)) / 2;
}

std::vector<double> Series::values_in(Interval interval) const {
  std::vector<double> values;
  for (auto point = first_after(interval.begin);
       point != points_.end() && point->ns <= interval.end; ++point)
    values.push_back(point->value);
  return values;
}

Series::Bounds Series::bounds(Interval interval) const {
  Bounds bounds{kNever, -kNever};
  const auto include = [&](double value) {
    bounds = {std::min(bounds.low, value), std::max(bounds.high, value)};
  };
  include(at(interval.begin));
  for (auto point = first_after(interval.begin);
       point != points_.end() && point->ns <= interval.end; ++point)
    include(point->value);
  include(at(interval.end));
  return bounds;
}

// A run has far more phases than samples. So where several intervals lie between two samples, on a
// straight line, they go together to `on_straight`, with the first of those samples and the slope.
// Each of the others goes to `on_part`.
void Series::for_each_part(std::span<const Interval> intervals, Interval within, auto on_part,
                           auto on_straight) const {
  while (!intervals.empty()) {
    const Interval& first = intervals.front();
    const auto after = first_after(first.begin);
    std::size_t count = 0;
    if (after != points_.begin() && after != points_.end() && first.begin >= within.begin) {
      const double limit = std::min(after->ns, within.end);
      while (count < intervals.size() && intervals[count].end < limit) ++count;
    }
    if (count > 1) {
      const Point& before = after[-1];
      on_straight(intervals.first(count), before,
                  (after->value - before.value) / (after->ns - before.ns));
    } else {
      on_part(Interval{std::max(first.begin, within.begin), std::min(first.end, within.end)});
    }
    intervals = intervals.subspan(std::max<std::size_t>(count, 1));
  }
}

double Series::rise(std::span<const Interval> intervals, Interval within) const {
  double sum = 0;
  const auto on_part = [&](Interval part) {
    if (!(part.length() > 0)) return;
    const double before = at(part.begin);
    sum += at(part.end) - before;
  };
  const auto on_straight = [&](std::span<const Interval> some, const Point&, double slope) {
    if (slope == 0) return;
    double length = 0;
    for (const Interval& each : some) length += std::max(0.0, each.length());
    sum += slope * length;
  };
  for_each_part(intervals, within, on_part, on_straight);
  return sum;
}

Series::Level Series::level(std::span<const Interval> intervals) const {
  Level level;
  const auto include = [&](Interval time) {
    const Bounds more = bounds(time);
    level.bounds = {std::min(level.bounds.low, more.low), std::max(level.bounds.high, more.high)};
  };
  const auto on_part = [&](Interval part) {
    level.integral += integral(part);
    level.length += part.length();
    include(part);
  };
  const auto on_straight = [&](std::span<const Interval> some, const Point& from, double slope) {
    double length = 0;
    double moment = 0;  // each length, times how far its middle lies from the sample
    for (const Interval& each : some) {
      length += each.length();
      moment += each.length() * (each.begin - from.ns + each.length() / 2);
    }
    level.integral += from.value * length + slope * moment;
    level.length += length;
    include({some.front().begin, some.back().end});
  };
  for_each_part(intervals, extent(), on_part, on_straight);
  return level;
}

Interval Series::step_around(double ns, double slack_ns) const {
  const auto after = first_after(ns);
  if (after == points_.begin() || after == points_.end() ||
      std::min(after->ns - ns, ns - after[-1].ns) <= slack_ns)
    return {ns, ns};
  return {after[-1].ns, after->ns};
}

std::vector<Interval> Series::gaps_longer_than(double ns) const {
  std::vector<Interval> gaps;
  for (std::size_t index = 1; index < points_.size(); ++index) {
    const Interval step{points_[index - 1].ns, points_[index].ns};
    if (step.length() > ns) gaps.push_back(step);
  }
  return gaps;
}

double Series::usual_step_ns() const {
  const std::vector<Interval> steps = gaps_longer_than(0);
  std::vector<double> lengths(steps.size());
  std::transform(steps.begin(), steps.end(), lengths.begin(),
                 [](const Interval& step) { return step.length(); });
  return lengths.empty() ? 0 : stats::median(std::move(lengths));
}

Series Series::slopes() const {
  Series slopes;
  for (const Interval& step : gaps_longer_than(0)) {
    slopes.add(step.begin + step.length() / 2, (at(step.end) - at(step.begin)) / step.length());
  }
  return slopes;
}

}  // namespace lmprof::analysis
