// The median and other quantiles, as NumPy and R define them by default. The values must not be
// empty.
#pragma once

#include <algorithm>
#include <vector>

namespace lmprof::stats {

// For an even number of values, this is the mean of the middle two.
inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Interpolates between the two nearest ranks.
inline double quantile(const std::vector<double>& sorted, double fraction) {
  const double rank = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  const double above = sorted[std::min(below + 1, sorted.size() - 1)];
  return sorted[below] + (above - sorted[below]) * (rank - static_cast<double>(below));
}

}  // namespace lmprof::stats
