#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe::onnxruntime {

extern const HookTable kApiHooks;
extern const HookTable kGenAiHooks;

}  // namespace lmprof::probe::onnxruntime
