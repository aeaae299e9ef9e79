// Neither of these is of nothing.
#pragma once

#include <algorithm>
#include <vector>

namespace lmprof::analysis {

// One of the values themselves: of an even number, the higher of the middle two.
inline double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// Between the two nearest ranks, as NumPy and R do by default.
inline double quantile(const std::vector<double>& sorted, double fraction) {
  const double rank = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  const double above = sorted[std::min(below + 1, sorted.size() - 1)];
  return sorted[below] + (above - sorted[below]) * (rank - static_cast<double>(below));
}

}  // namespace lmprof::analysis
