// Accounts for all the time from the command's start to its end.
#pragma once

#include <span>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

// A recording that has no end is accounted for up to its last phase.
WallTime account_for_wall_time(const Phases& phases, const RecordingFacts& recording);

// The same for the phases that pass a filter. Only a range of time or tokens includes what lies
// between them.
WallTime account_for_selection(std::span<const Phase* const> phases, const Phases& all,
                               const Filter& filter);

}  // namespace lmprof::analysis
