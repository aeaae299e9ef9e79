// Intervals of time and the lengths of their unions, so that overlapping work is counted once.
#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

namespace lmprof::analysis {

inline constexpr double kNsPerMs = 1e6;
inline constexpr double kNever = std::numeric_limits<double>::infinity();

// In nanoseconds since the recording began.
struct Interval {
  double begin = 0;
  double end = 0;
  double length() const { return end - begin; }
};

// The hull of this and any other is that other.
inline constexpr Interval kNoTime{kNever, -kNever};

// The shortest interval that holds both.
inline Interval hull(Interval one, Interval other) {
  return {std::min(one.begin, other.begin), std::max(one.end, other.end)};
}
inline Interval hull(Interval interval, double ns) { return hull(interval, Interval{ns, ns}); }

// The length of the part of `bounds` that the intervals cover.
double covered_length(std::vector<Interval> intervals, Interval bounds = {-kNever, kNever});

// Returns the intervals in order, with those that overlap joined.
std::vector<Interval> merged(std::vector<Interval> intervals);

// Those of the intervals, which must be in order and not overlap, that overlap or touch `time`.
std::span<const Interval> within_reach(std::span<const Interval> intervals, Interval time);

// The same as covered_length for any number of intervals, which come roughly in order, in bounded
// memory.
class RunningUnion {
 public:
  void add(Interval interval);
  double length() const { return folded_ + covered_length(recent_, {folded_until_, kNever}); }
  // From the first begin to the last end.
  double extent() const { return all_.end > all_.begin ? all_.length() : 0; }

 private:
  std::vector<Interval> recent_;
  double folded_ = 0;
  double folded_until_ = -kNever;
  Interval all_ = kNoTime;
};

}  // namespace lmprof::analysis
