// Adds up and explains the part of a run that passes a filter.
#pragma once

#include "analysis/settled_run.h"
#include "analysis/totals/work_totals.h"

namespace lmprof::analysis {

// `work` must have been counted under the same filter. Both are used up, but for the run's phases.
Summary summarize_selection(SettledRun& run, WorkTotals& work, const Filter& filter,
                            const trace::Definitions& defined);

}  // namespace lmprof::analysis
