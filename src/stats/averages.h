// The mean and the median. The values must not be empty.
#pragma once

#include <numeric>
#include <vector>

#include "stats/quantiles.h"

namespace lmprof::stats {

inline double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace lmprof::stats
