// What the limits that the recorder measured allow to some threads, on a model of some size.
#pragma once

#include "analysis/summary.h"

namespace lmprof::analysis {

std::optional<Limits> limits_of(const Properties& recording);

// Where that size was not measured, the true roof lies between two. The higher one's
// `gb_per_second` may be infinite.
struct RoofRange {
  Roof lowest;
  Roof highest;
};

// Those of all cores, unless one core was measured too.
RoofRange roofs_for(const Limits& limits, std::int64_t threads, double model_bytes);

}  // namespace lmprof::analysis
