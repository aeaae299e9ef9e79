// Takes one figure from each run, for the statistics.
#pragma once

#include "experiment/diff/sample.h"
#include "stats/averages.h"
#include "stats/shift.h"

namespace lmprof::diff {

using Samples = std::vector<Sample>;
using Runs = std::vector<stats::Observation>;

template <class Key>
double value_at(const std::map<Key, double>& values, const std::type_identity_t<Key>& key) {
  const auto found = values.find(key);
  return found != values.end() ? found->second : 0;
}

// One observation for each sample. Each is marked as disturbed to the degree that `metric` was.
Runs observe(const Samples& samples, auto value_of, const std::string& metric = "") {
  Runs runs;
  runs.reserve(samples.size());
  for (const Sample& sample : samples) {
    runs.push_back({value_of(sample), sample.is_new,
                    metric.empty() ? 0 : sample.disturbance.excess_in(metric)});
  }
  return runs;
}

inline double mean_of_side(const Runs& runs, bool is_new) {
  std::vector<double> values;
  for (const stats::Observation& run : stats::calmest(runs)) {
    if (run.is_new == is_new) values.push_back(run.value);
  }
  return stats::mean(values);
}

}  // namespace lmprof::diff
