#include "analysis/intervals.h"

#include <algorithm>

namespace lmprof::analysis {

double covered_length(std::vector<Interval> intervals, Interval bounds) {
  std::sort(intervals.begin(), intervals.end(),
            [](const Interval& left, const Interval& right) { return left.begin < right.begin; });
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

void Activity::add_kernels(Interval interval, double gaps_ns) {
  kernels_.push_back(interval);
  gaps_ns_ += gaps_ns;
}

TimeSplit Activity::split(Interval phase, double paused_ns, bool kernels_left_out) const {
  double kernel_sum = 0;
  for (const Interval& kernel : kernels_) {
    kernel_sum +=
        std::max(0.0, std::min(kernel.end, phase.end) - std::max(kernel.begin, phase.begin));
  }
  std::vector<Interval> all = kernels_;
  const double kernels = covered_length(all, phase);
  all.insert(all.end(), transfers_.begin(), transfers_.end());
  const double with_transfers = covered_length(all, phase);
  all.insert(all.end(), unobserved_.begin(), unobserved_.end());
  const double with_unobserved = covered_length(all, phase);

  double left = std::max(0.0, phase.length() - paused_ns);
  const auto take_ms = [&](double wanted_ns) {
    const double taken = std::clamp(wanted_ns, 0.0, left);
    left -= taken;
    return taken / kNsPerMs;
  };
  TimeSplit split;
  split.kernels_ms = take_ms(kernels - gaps_ns_);
  split.transfers_ms = take_ms(with_transfers - kernels);
  split.unobserved_ms = take_ms(kernels_left_out ? left : with_unobserved - with_transfers);
  split.host_ms = take_ms(left);
  constexpr double kRoundingNs = 1;
  if (kernel_sum - kernels > kRoundingNs) split.overlap_ms = (kernel_sum - kernels) / kNsPerMs;
  return split;
}

}  // namespace lmprof::analysis
