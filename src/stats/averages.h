// Neither of these is of nothing.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace lmprof::stats {

inline double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace lmprof::stats
