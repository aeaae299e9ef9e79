// An overview's speeds, findings and small tables.
#pragma once

#include <string>
#include <vector>

#include "analysis/table.h"

namespace lmprof::report {

// For an overview. Without rows, or empty, where there is nothing to say.
analysis::Table gpu_table(const analysis::Summary& summary);
analysis::Table marker_table(const analysis::Summary& summary);
std::string builds_line(const analysis::Summary& summary);

// Such as "at most 1.20 ms a token, 35% of the time".
std::string cost_text(const analysis::Finding& finding);

std::string finding_heading(const analysis::Finding& finding, const analysis::Summary& summary);

struct Headline {
  std::string label;
  std::string value;
  std::string detail;
};
std::vector<Headline> headlines(const analysis::Totals& totals);
// Nothing under a filter, or without phases.
std::optional<Headline> wall_time_line(const analysis::Summary& summary);
// Empty if ops were timed on every step, or on none.
std::string timed_steps_line(const analysis::Totals& totals);

// For each phase that has them, its name and its longest steps.
std::vector<Headline> step_lines(const analysis::Totals& totals);

}  // namespace lmprof::report
