// Estimates from noisy samples, with their 95% intervals.
#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

namespace lmprof::stats {

struct Estimate {
  double value = 0;
  double margin = std::numeric_limits<double>::infinity();  // infinite for a single sample
  std::size_t samples = 0;

  double low() const { return value - margin; }
  double high() const { return value + margin; }
  bool contains(double number) const { return std::abs(number - value) <= margin; }
};

// How many samples `trimmed_mean` leaves out at each end.
std::size_t trimmed_count(std::size_t samples);

// The mean of the middle half, which ignores the samples that the machine's other work disturbed.
// The interval is Tukey and McLaughlin's. There must be a sample.
Estimate trimmed_mean(std::vector<double> samples);

// The multiple of a standard error that a two-sided 95% interval spans.
double student_t(double degrees_of_freedom);

}  // namespace lmprof::stats
