// What the hooks on text need to know of the batches.
#pragma once

#include "probe/runtime/session.h"

namespace lmprof::probe::executorch {

// The context that this thread last sampled from, or 0.
Id last_sampled_context();

}  // namespace lmprof::probe::executorch
