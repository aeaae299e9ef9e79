// The report's sentences on energy, memory, clocks and heat.
#pragma once

#include <string>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::report {

std::vector<std::string> resource_lines(const analysis::Summary& summary);

// Names what the device could not measure. Empty if there is nothing to name.
std::string unmeasured_line(const analysis::Summary& summary);

}  // namespace lmprof::report
