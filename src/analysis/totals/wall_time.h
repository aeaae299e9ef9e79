// Accounts for all the time from the command's start to its end.
#pragma once

#include <deque>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

// A recording that has no end is accounted for up to its last phase.
WallTime account_for_wall_time(const std::deque<Phase>& phases, const RecordingFacts& recording);

}  // namespace lmprof::analysis
