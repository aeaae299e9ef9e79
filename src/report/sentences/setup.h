// The report's first lines: what ran, on which device, and with which settings.
#pragma once

#include <string>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::report {

// A line each for the engine and device, the model, the settings and each GPU. Facts in which the
// segments differ are left out.
std::vector<std::string> setup_lines(const analysis::Summary& summary);

// Such as "gives up to 448.1 GB/s, as its driver states". The GPU must have peaks.
std::string peak_text(const analysis::Gpu& gpu);

}  // namespace lmprof::report
