// The plan that `lmprof tune --from TRACE` writes.
#pragma once

#include "analysis/summary.h"

namespace lmprof::tune {

// A plan that tries what the trace's findings advise, with the trace's own settings as the
// baseline. Throws std::runtime_error if the trace has no command.
std::string starting_plan(const analysis::Summary& summary);

}  // namespace lmprof::tune
