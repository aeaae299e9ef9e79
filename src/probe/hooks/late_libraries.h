// The hooks on dlsym, and under musl on dlopen, for libraries that are loaded after the start. They
// get a new library hooked, and give the probe's thunks to callers that have no import slot to
// patch, such as ctypes.
#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe {

extern const HookTable kLoaderHooks;

}  // namespace lmprof::probe
