// The report's sentences on what a trace lacks, and why.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::report {

// What the reader must know before trusting the numbers: what is missing, estimated or lost.
std::vector<std::string> caveats(const analysis::Summary& summary);
std::string loss_and_cost_line(const analysis::RecordingFacts& recording);

// Says why the summary, or its table for `--by`, is empty.
std::string why_empty(const analysis::Summary& summary, std::string_view by);

}  // namespace lmprof::report
