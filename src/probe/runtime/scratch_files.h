// Files that an engine is told to write for the probe to read. Only this user can see them.
#pragma once

#include <array>

#include "probe/runtime/session.h"

namespace lmprof::probe {

using Path = std::array<char, 1024>;

// What to give the engine as the start of its files' paths. False if there is no folder for them.
bool scratch_prefix(Id owner, Path& prefix);
// One of the files that have the owner's prefix.
bool find_scratch_file(Id owner, Path& path);

}  // namespace lmprof::probe
