// Adds up stack samples by function.
#pragma once

#include "analysis/samples/profile.h"

namespace lmprof::analysis {

// Most self time first. A sample counts once towards a function's total, however often that is on
// its stack.
std::vector<FunctionTotal> add_up_functions(const Profile& profile);

}  // namespace lmprof::analysis
