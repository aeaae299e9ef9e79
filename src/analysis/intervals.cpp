// Measures and merges unions of intervals, by sorting them and sweeping over them once.
#include "analysis/intervals.h"

#include <algorithm>

namespace lmprof::analysis {

namespace {

bool begins_earlier(const Interval& left, const Interval& right) {
  return left.begin < right.begin;
}

}  // namespace

double covered_length(std::vector<Interval> intervals, Interval bounds) {
  std::sort(intervals.begin(), intervals.end(), begins_earlier);
  double covered = 0;
  double reached = bounds.begin;
  for (const Interval& interval : intervals) {
    const double end = std::min(interval.end, bounds.end);
    if (end <= reached) continue;
    covered += std::max(0.0, end - std::max(interval.begin, reached));
    reached = end;
  }
  return covered;
}

void RunningUnion::add(Interval interval) {
  constexpr std::size_t kWindow = 1 << 18;
  all_ = {std::min(all_.begin, interval.begin), std::max(all_.end, interval.end)};
  recent_.push_back(interval);
  if (recent_.size() < kWindow) return;
  const auto middle = recent_.begin() + kWindow / 2;
  std::nth_element(recent_.begin(), middle, recent_.end(), begins_earlier);
  folded_ += covered_length({recent_.begin(), middle}, {folded_until_, kNever});
  for (auto old = recent_.begin(); old != middle; ++old)
    folded_until_ = std::max(folded_until_, old->end);
  recent_.erase(recent_.begin(), middle);
}

std::vector<Interval> merged(std::vector<Interval> intervals) {
  std::sort(intervals.begin(), intervals.end(), begins_earlier);
  std::vector<Interval> joined;
  for (const Interval& interval : intervals) {
    if (joined.empty() || interval.begin > joined.back().end) joined.push_back(interval);
    joined.back().end = std::max(joined.back().end, interval.end);
  }
  return joined;
}

}  // namespace lmprof::analysis
