// Paths for temporary files that an engine writes for the probe to read, such as ONNX Runtime's
// profiles. They lie in a folder that only this user can enter.
#pragma once

#include <array>

#include "probe/runtime/session.h"

namespace lmprof::probe {

using Path = std::array<char, 1024>;

// What to give the engine as the start of its files' paths. False if there is no folder for them.
bool scratch_prefix(Id owner, Path& prefix);
// Finds a file whose path starts with the owner's prefix. False if there is none.
bool find_scratch_file(Id owner, Path& path);

}  // namespace lmprof::probe
