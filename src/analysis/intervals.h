// Splits a phase's time by what was going on. Unions keep the parts from exceeding the whole.
#pragma once

#include <vector>

#include "analysis/summary.h"

namespace lmprof::analysis {

inline constexpr double kNsPerMs = 1e6;

// In nanoseconds since the recording began.
struct Interval {
  double begin = 0;
  double end = 0;
  double length() const { return end - begin; }
};

// The length of the part of `bounds` that the intervals cover.
double covered_length(std::vector<Interval> intervals, Interval bounds);

class Activity {
 public:
  // `gaps_ns` of the interval lay between kernels.
  void add_kernels(Interval interval, double gaps_ns = 0);
  void add_transfer(Interval interval) { transfers_.push_back(interval); }
  void add_unobserved(Interval interval) { unobserved_.push_back(interval); }

  // Where they coincide, kernels count before transfers, and those before unobserved time.
  TimeSplit split(Interval phase, double paused_ns, bool kernels_left_out) const;

 private:
  std::vector<Interval> kernels_;
  std::vector<Interval> transfers_;
  std::vector<Interval> unobserved_;
  double gaps_ns_ = 0;
};

}  // namespace lmprof::analysis
