// Describes IREE's Python runtime, and the shortfin server that runs on it.
#include "engines/engine.h"

namespace lmprof::engines::iree {

Engine describe() { return {.name = "IREE", .is_seen_in_python = true}; }

}  // namespace lmprof::engines::iree
