// Records the engine's version, the model, and the settings in effect, which are read back from the
// engine because flags, defaults and "auto" all have a say in them.
#pragma once

#include "probe/engines/llama/context.h"

namespace lmprof::probe::llama {

void record_settings(Context& context);

}  // namespace lmprof::probe::llama
