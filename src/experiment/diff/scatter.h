// How far a second run of the same command may lie from this one, judged by this one alone.
#pragma once

#include "analysis/summary.h"

namespace lmprof::diff {

// The natural logarithm of the ratio by which `metric` may differ in a second run.
double reach_of_noise(const analysis::Summary& summary, const std::string& metric);

}  // namespace lmprof::diff
