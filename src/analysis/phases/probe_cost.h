// Takes the cost of timing ops out of the phases that paid it, in a recording at --level auto.
//
// A timed step is compared with the untouched (not op-timed) steps of its size around it, and gets
// their time. If it took far longer, the program stalled, and the step keeps the stall. Some steps
// have no untouched ones of their size, such as a prefill, or vary by more than timing costs. For
// each op that it ran, such a step loses the cost of timing one op, as measured over all steps.
#pragma once

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

// Sets `probe_ns` of the settled phases. It may be called again once more phases are known.
void take_out_probe_cost(Phases& phases);

}  // namespace lmprof::analysis
