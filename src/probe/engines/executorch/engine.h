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

void arrive();

inline constexpr Engine kEngine{.hooks = kHookTables, .arrive = arrive};

}  // namespace lmprof::probe::executorch
