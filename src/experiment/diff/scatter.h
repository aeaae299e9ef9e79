// How far a second run of the same command may lie from this one, judged by this one alone.
#pragma once

#include "analysis/summary.h"

namespace lmprof::diff {

// As the logarithm of a ratio.
double reach_of_noise(const analysis::Summary& summary, const std::string& metric);

}  // namespace lmprof::diff
