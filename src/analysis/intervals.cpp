// Measures and merges unions of intervals, by sorting them and sweeping over them once.
#include "analysis/intervals.h"

#include <algorithm>

namespace lmprof::analysis {

namespace {

constexpr auto kBeginsEarlier = [](const Interval& left, const Interval& right) {
  return left.begin < right.begin;
};

void sort_by_begin(std::vector<Interval>& intervals) {
  if (!std::is_sorted(intervals.begin(), intervals.end(), kBeginsEarlier))
    std::sort(intervals.begin(), intervals.end(), kBeginsEarlier);
}

}  // namespace

double covered_length(std::vector<Interval> intervals, Interval bounds) {
  sort_by_begin(intervals);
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
  std::nth_element(recent_.begin(), middle, recent_.end(), kBeginsEarlier);
  folded_ += covered_length({recent_.begin(), middle}, {folded_until_, kNever});
  for (auto old = recent_.begin(); old != middle; ++old)
    folded_until_ = std::max(folded_until_, old->end);
  recent_.erase(recent_.begin(), middle);
}

std::vector<Interval> merged(std::vector<Interval> intervals) {
  sort_by_begin(intervals);
  std::size_t joined = 0;
  for (const Interval& interval : intervals) {
    if (joined == 0 || interval.begin > intervals[joined - 1].end) intervals[joined++] = interval;
    intervals[joined - 1].end = std::max(intervals[joined - 1].end, interval.end);
  }
  intervals.resize(joined);
  return intervals;
}

std::span<const Interval> within_reach(std::span<const Interval> intervals, Interval time) {
  // The second search starts at the first one's result, since in a damaged trace an interval may
  // end before it begins.
  const auto first = std::ranges::partition_point(
      intervals, [&](const Interval& each) { return each.end < time.begin; });
  return {first, std::partition_point(first, intervals.end(), [&](const Interval& each) {
            return each.begin <= time.end;
          })};
}

}  // namespace lmprof::analysis
