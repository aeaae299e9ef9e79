// The hooks on ggml itself: its graphs, nodes and buffers, whichever program runs them. The engines
// that are built on ggml, such as llama.cpp, add the phases.
#pragma once

#include "probe/engines/engine.h"
#include "probe/engines/ggml/static_build.h"

namespace lmprof::probe::ggml {

extern const HookTable kSplitHooks;
extern const HookTable kAllocationHooks;
extern const HookTable kBufferHooks;
extern const HookTable kCpuNodeHooks;
extern const HookTable kBlasNodeHooks;
extern const HookTable kDeviceNodeHooks;
extern const HookTable kMirroredNodeHooks;
inline constexpr std::array kHookTables = {&kSplitHooks,       &kAllocationHooks, &kBufferHooks,
                                           &kCpuNodeHooks,     &kBlasNodeHooks,   &kDeviceNodeHooks,
                                           &kMirroredNodeHooks};

void leave_splits_up_to(const void* frame);

void forget_graphs();

inline constexpr Engine kEngine{.hooks = kHookTables,
                                .start = look_for_static_build,
                                .leave_frames_up_to = leave_splits_up_to,
                                .arrive = forget_graphs};

}  // namespace lmprof::probe::ggml
