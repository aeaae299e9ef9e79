// llama.cpp: its phases and settings, from the calls to libllama. Its kernels are ggml's.
#pragma once

#include "probe/engines/engine.h"

namespace lmprof::probe::llama {

extern const HookTable kLoadingHooks;
extern const HookTable kEvaluationHooks;
extern const HookTable kBatchExtHooks;
extern const HookTable kMediaHooks;
extern const HookTable kSamplingHooks;
extern const HookTable kTextHooks;
extern const HookTable kSettingsHooks;
inline constexpr std::array kHookTables = {&kLoadingHooks, &kEvaluationHooks, &kBatchExtHooks,
                                           &kMediaHooks,   &kSamplingHooks,   &kTextHooks,
                                           &kSettingsHooks};

// Some settings show only in a context's first graph.
void watch_graphs_for_settings();

inline constexpr Engine kEngine{.hooks = kHookTables, .start = watch_graphs_for_settings};

}  // namespace lmprof::probe::llama
