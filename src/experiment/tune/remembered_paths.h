// A trace keeps no folder of its command's files. So that `tune --from` still gives a plan that
// runs, `record` leaves the paths in the user's own cache. Prompts and secrets are not kept there
// either.
#pragma once

#include <string>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::tune {

// `typed` is the command of which `recording` has the masked words. Without a cache, it does
// nothing.
void remember_paths(const analysis::RecordingFacts& recording,
                    const std::vector<std::string>& typed);

// The recording's command, with its paths put back if it was recorded here.
std::vector<std::string> command_with_paths(const analysis::RecordingFacts& recording);

}  // namespace lmprof::tune
