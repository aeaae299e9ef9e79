// Sees the engine's tasks: whose cache each works on, where it ends, and what it costs to turn to
// its session.
#pragma once

#include "probe/engines/litert/models.h"

namespace lmprof::probe::litert {

// Call it as a step begins, so that the model hears of the task's end. Gives the cache that the
// step works on, or null if that is unknown. `executor` may be null.
const void* join_task(Model& model, const void* executor);

// Whether some thread waits for a text to be scored.
bool is_scoring();

}  // namespace lmprof::probe::litert
