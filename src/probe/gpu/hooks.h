#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe::gpu {

extern const HookTable kOpenClQueueHooks;
extern const HookTable kOpenClCommandHooks;
extern const HookTable kCuptiHooks;

// See CollectorApi.
void before_program_uses_cupti(void (*step_aside)());

}  // namespace lmprof::probe::gpu
