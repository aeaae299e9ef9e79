// Support for ExecuTorch: its methods, its runner for language models, and XNNPACK inside it.
#pragma once

#include "probe/engines/engine.h"

namespace lmprof::probe::executorch {

extern const HookTable kLoadHooks;
extern const HookTable kModelHooks;
extern const HookTable kBatchHooks;
extern const HookTable kInstructionHooks;
extern const HookTable kTextHooks;
inline constexpr std::array kHookTables = {&kLoadHooks, &kModelHooks, &kBatchHooks,
                                           &kInstructionHooks, &kTextHooks};

inline constexpr const char* kExecute = "_ZN10executorch7runtime6Method7executeEv";
inline constexpr const char* kSampleFloats = "_ZN10executorch9extension3llm7Sampler6sampleIfEEiPT_";

// For hooks that only add detail: in a static build, the others do without one that can't be
// placed.
template <std::size_t Count>
constexpr std::array<Hook, Count> each_optional(std::array<Hook, Count> hooks) {
  for (Hook& made : hooks) made.is_optional = true;
  return hooks;
}

void look_for_static_build();
void arrive();

inline constexpr Engine kEngine{
    .hooks = kHookTables, .start = look_for_static_build, .arrive = arrive};

}  // namespace lmprof::probe::executorch
