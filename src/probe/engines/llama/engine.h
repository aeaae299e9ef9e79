// Support for llama.cpp. Its phases and settings come from hooks on libllama, and its kernels from
// the hooks on ggml.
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
extern const HookTable kServerLogHooks;
inline constexpr std::array kHookTables = {&kLoadingHooks,  &kEvaluationHooks, &kBatchExtHooks,
                                           &kMediaHooks,    &kSamplingHooks,   &kTextHooks,
                                           &kSettingsHooks, &kServerLogHooks};

// Some settings show only in a context's first graph.
void watch_graphs_for_settings();

// Hooks that start late may arrive within a call. Its graphs are not another program's.
void skip_graphs_of_unseen_calls();
void expect_unseen_call();
void forget_opaque_batches();

inline constexpr Engine kEngine{.hooks = kHookTables,
                                .start =
                                    [] {
                                      watch_graphs_for_settings();
                                      skip_graphs_of_unseen_calls();
                                    },
                                .arrive =
                                    [] {
                                      expect_unseen_call();
                                      forget_opaque_batches();
                                    }};

}  // namespace lmprof::probe::llama
