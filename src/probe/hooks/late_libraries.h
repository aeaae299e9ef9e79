// Libraries that are loaded late. The probe hooks each before it runs, and hands out hooks to
// callers that have no slot to patch, such as ctypes.
#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe {

extern const HookTable kLoaderHooks;

}  // namespace lmprof::probe
