// The hooks on GPU APIs that are part of the probe itself: all of OpenCL's, and a few on CUPTI.
// CUDA, and Vulkan except on Android, are timed by collectors, which are libraries of their own.
#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe::gpu {

extern const HookTable kOpenClQueueHooks;
extern const HookTable kOpenClCommandHooks;
extern const HookTable kOpenClWaitHooks;
extern const HookTable kOpenClLookupHooks;
extern const HookTable kCuptiHooks;
inline constexpr std::array kHookTables = {&kOpenClQueueHooks, &kOpenClCommandHooks,
                                           &kOpenClWaitHooks, &kOpenClLookupHooks, &kCuptiHooks};

// Only the probe for Android has this. Call it once.
HookTable make_vulkan_hooks();

// Has `step_aside` called once, when the program is about to use CUPTI itself.
void before_program_uses_cupti(void (*step_aside)());

}  // namespace lmprof::probe::gpu
