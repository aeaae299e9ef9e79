#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe::ggml {

extern const HookTable kSplitHooks;
extern const HookTable kBufferHooks;
extern const HookTable kCpuNodeHooks;
extern const HookTable kBlasNodeHooks;
extern const HookTable kDeviceNodeHooks;
extern const HookTable kMirroredNodeHooks;

}  // namespace lmprof::probe::ggml
