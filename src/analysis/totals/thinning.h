// `record --keep` "thins" the older parts of a trace: it drops their kernels and spans, and leaves
// their phases. This finds what is still whole, so that nothing is worked out from a part as if it
// were all.
#pragma once

#include <span>
#include <vector>

#include "analysis/phases/phase_log.h"
#include "analysis/totals/phase_totals.h"

namespace lmprof::analysis {

// The times from `begin_ns` on that are not `thinned`, and in which no thinned phase begins. The
// last has no end.
std::vector<Interval> times_with_detail(std::vector<Interval> thinned, double begin_ns,
                                        const Phases& phases);

// Those that are not thinned.
std::vector<const Phase*> with_detail(std::vector<const Phase*> phases);

// Whether anything was dropped from what the filter selects.
bool lacks_detail(std::span<const Phase* const> chosen, const Filter& filter,
                  const RecordingFacts& recording);

// Only the GPU's builds are kept whole among a phase's steps.
void leave_out_dropped_steps(PhaseBreakdowns& breakdowns);

// Makes the totals those of a recording at --level phase.
void leave_out_ops(Summary& summary);

}  // namespace lmprof::analysis
