// Turns the device limits that the recorder measured into a roof: the peak bandwidth and arithmetic
// rates for a given number of threads and size of model.
#pragma once

#include "analysis/summary.h"

namespace lmprof::analysis {

std::optional<Limits> limits_of(const Properties& recording);
void add_peaks(const Properties& recording, Gpu& gpu);

// Where the model's size was not measured, the true roof lies between these two. The higher one's
// `gb_per_second` may be infinite.
struct RoofRange {
  Roof lowest;
  Roof highest;
};

// Returns the roofs of all cores together, whatever `threads` is, unless one core was measured too.
RoofRange roofs_for(const Limits& limits, std::int64_t threads, double model_bytes);
// No value if the GPU's peaks are unknown, or the model is smaller than any size that they hold
// for.
std::optional<Roof> roof_for(const Gpu& gpu, double model_bytes);

}  // namespace lmprof::analysis
