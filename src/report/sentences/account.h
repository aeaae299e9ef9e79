// What a report's overview says about the wait: its stages, the parts of the model, what could be
// saved, and the outliers. Each line is empty, or left out, where there is nothing to say.
#pragma once

#include <string>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::report {

// Only for a server. For any other program, the table of phases says the same.
std::string wait_line(const analysis::Summary& summary);
// The largest share that could be saved, unless a finding is about it.
std::string avoidable_line(const analysis::Summary& summary);
std::vector<std::string> outlier_lines(const analysis::Summary& summary);
// A line for each of the main phases, decode first.
std::vector<std::string> part_lines(const analysis::Summary& summary);
std::string experts_line(const analysis::Summary& summary);

}  // namespace lmprof::report
