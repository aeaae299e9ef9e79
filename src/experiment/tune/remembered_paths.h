// A trace omits the folders from the paths in its command. So that `tune --from` can still write a
// plan that runs, `record` saves the full paths in the user's own cache. Prompts and secrets stay
// masked there too.
#pragma once

#include <string>
#include <vector>

#include "analysis/summary.h"

namespace lmprof::tune {

// `typed` is the recording's command before masking. Does nothing if there is no cache folder.
void remember_paths(const analysis::RecordingFacts& recording,
                    const std::vector<std::string>& typed);

// The recording's command, with its paths put back if it was recorded here.
std::vector<std::string> command_with_paths(const analysis::RecordingFacts& recording);

}  // namespace lmprof::tune
