// Accounts for all the time from the command's start to its end.
#pragma once

#include <deque>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

// Of a recording that has no end, up to its last phase.
WallTime account_for_wall_time(const std::deque<Phase>& phases, const RecordingFacts& recording);

}  // namespace lmprof::analysis
