// The results in a report's overview: speeds, findings and small tables.
#pragma once

#include <string>
#include <vector>

#include "report/document.h"

namespace lmprof::report {

// The phases, followed by the rows that make them add up to the wall time.
analysis::Table phase_table(const analysis::Summary& summary);
// These three are empty if the trace has no GPU work, markers or GPU program builds, respectively.
analysis::Table gpu_table(const analysis::Summary& summary);
analysis::Table marker_table(const analysis::Summary& summary);
std::string builds_line(const analysis::Summary& summary);

// What a finding costs, such as "at most 1.20 ms a token, 35% of the wall time".
std::string cost_text(const analysis::Finding& finding);

std::string finding_heading(const analysis::Finding& finding, const analysis::Summary& summary);

std::vector<Headline> headlines(const analysis::Totals& totals);
// No value if the summary is filtered, or if the trace has no phases.
std::optional<Headline> wall_time_line(const analysis::Summary& summary);
// Says how many of each phase's steps had their ops timed. Empty if all did, or none.
std::string timed_steps_line(const analysis::Totals& totals);

// A line for each phase that has named parts, such as "In sampling (ms): top-k 1.20, ...". It is
// left out if even the longest took less than `least_ms`.
std::vector<std::string> step_lines(const analysis::Totals& totals, double least_ms);

}  // namespace lmprof::report
