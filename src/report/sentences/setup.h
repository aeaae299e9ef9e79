// What ran, on what, and with which settings.
#pragma once

#include <string>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::report {

// Engine and device, then model, then settings, as far as all segments agree. Then the GPUs.
std::vector<std::string> setup_lines(const analysis::Summary& summary);

}  // namespace lmprof::report
