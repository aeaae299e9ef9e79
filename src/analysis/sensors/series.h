// One counter's samples, joined by straight lines.
#pragma once

#include <span>
#include <vector>

#include "analysis/intervals.h"

namespace lmprof::analysis {

class Series {
 public:
  // A sample that comes out of order counts as coming just after the last one.
  void add(double ns, double value);

  // The functions below need at least one sample. Before the first and after the last sample, the
  // series is flat.
  Interval extent() const { return {points_.front().ns, points_.back().ns}; }
  double at(double ns) const;
  double last() const { return points_.back().value; }
  // Drops the samples that have no bearing on the time from `ns` on.
  void forget_before(double ns);
  // In the value's unit times nanoseconds.
  double integral(Interval interval) const {
    const double before = area_until(interval.begin);
    return area_until(interval.end) - before;
  }

  struct Bounds {
    double low;
    double high;
  };
  Bounds bounds(Interval interval) const;
  // These two take intervals that are in order and don't overlap. Only their parts in `within`
  // count.
  double rise(std::span<const Interval> intervals, Interval within) const;
  struct Level {
    double length = 0;
    double integral = 0;
    Bounds bounds{kNever, -kNever};

    double mean() const { return length > 0 ? integral / length : bounds.high; }
  };
  Level level(std::span<const Interval> intervals) const;  // within its extent

  std::vector<double> values_in(Interval interval) const;
  void for_each_sample(auto visit) const {
    for (const Point& point : points_) visit(point.ns, point.value);
  }
  // The times of the samples on either side of `ns`. If a sample lies within `slack_ns` of it, or
  // there is none on one side, both times are `ns` itself.
  Interval step_around(double ns, double slack_ns) const;
  // The median time between samples.
  double usual_step_ns() const;
  std::vector<Interval> gaps_longer_than(double ns) const;
  // How fast it rises, per nanosecond, in the middle of each step.
  Series slopes() const;

 private:
  struct Point {
    double ns;
    double value;
    double area;  // the integral from the first sample to this one
  };
  std::vector<Point>::const_iterator first_after(double ns) const;
  double area_until(double ns) const;
  void for_each_part(std::span<const Interval> intervals, Interval within, auto on_part,
                     auto on_straight) const;

  std::vector<Point> points_;
  mutable std::ptrdiff_t last_answer_ = 0;
};

}  // namespace lmprof::analysis
