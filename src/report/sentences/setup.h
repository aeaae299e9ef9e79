// The report's first lines: what ran, on which device, and with which settings.
#pragma once

#include <string>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::report {

// A line each for the engine and device, the model, the settings and each GPU. Facts in which the
// segments differ are left out.
std::vector<std::string> setup_lines(const analysis::Summary& summary);

}  // namespace lmprof::report
