// Computes the trimmed mean, and its interval from the winsorised variance.
#include "stats/estimate.h"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <numeric>

namespace lmprof::stats {

// With fewer than eight samples none is trimmed, since the interval needs them all.
std::size_t trimmed_count(std::size_t samples) { return samples < 8 ? 0 : samples / 4; }

double student_t(double degrees_of_freedom) {
  return boost::math::quantile(boost::math::students_t(degrees_of_freedom), 0.975);
}

Estimate trimmed_mean(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  const auto trimmed = static_cast<std::ptrdiff_t>(trimmed_count(samples.size()));
  const auto first = samples.begin() + trimmed;
  const auto end = samples.end() - trimmed;
  const auto kept = static_cast<double>(end - first);
  Estimate estimate{.value = std::accumulate(first, end, 0.0) / kept, .samples = samples.size()};
  if (kept < 2) return estimate;

  std::fill(samples.begin(), first, *first);
  std::fill(end, samples.end(), end[-1]);
  const double mean =
      std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  estimate.margin = student_t(kept - 1) * std::sqrt(squares / (kept * (kept - 1)));
  return estimate;
}

}  // namespace lmprof::stats
