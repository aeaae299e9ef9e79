// What a report's overview says about the sampled functions.
#pragma once

#include <string>
#include <vector>

#include "analysis/table.h"

namespace lmprof::report {

// A line for each phase whose time outside ops matters, longest first, such as "Outside phases, of
// the wall time: retrieve 30%, mostly in loads."
std::vector<std::string> host_work_lines(const analysis::Summary& summary);

// Names the routine that ran the longest op of decode and of prefill. Empty if neither is known.
std::string routines_line(const analysis::Totals& totals);

// The functions with most self time. Empty if there are too few samples to rank any.
analysis::Table top_functions(const analysis::Summary& summary, std::size_t most);

// Says what the functions' times are, and what they lack.
std::string samples_line(const analysis::Summary& summary);

// Why the summary has no samples, and how to get them.
std::string why_no_samples(const analysis::Summary& summary);

}  // namespace lmprof::report
