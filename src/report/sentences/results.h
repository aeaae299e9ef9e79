// An overview's speeds, findings and small tables.
#pragma once

#include <string>
#include <vector>

#include "report/document.h"

namespace lmprof::report {

// The phases, followed by the rows that make them add up to the wall time.
analysis::Table phase_table(const analysis::Summary& summary);
// These are empty if the trace has no such work.
analysis::Table gpu_table(const analysis::Summary& summary);
analysis::Table marker_table(const analysis::Summary& summary);
std::string builds_line(const analysis::Summary& summary);

// Such as "at most 1.20 ms a token, 35% of the time".
std::string cost_text(const analysis::Finding& finding);

std::string finding_heading(const analysis::Finding& finding, const analysis::Summary& summary);

std::vector<Headline> headlines(const analysis::Totals& totals);
// Empty under a filter, and for a trace without phases.
std::optional<Headline> wall_time_line(const analysis::Summary& summary);
// Empty if ops were timed on every step, or on none.
std::string timed_steps_line(const analysis::Totals& totals);

// A line for each phase that has steps, such as "In sampling (ms): top-k 1.20, ...".
std::vector<std::string> step_lines(const analysis::Totals& totals);

}  // namespace lmprof::report
