// Support for MNN's language models. Phases come from the methods of its Llm class, and ops from
// the commands that a Session runs for them.
#pragma once

#include <array>

#include "probe/engines/engine.h"

namespace lmprof::probe::mnn {

extern const HookTable kLlmHooks;
extern const HookTable kSessionHooks;
inline constexpr std::array kHookTables = {&kLlmHooks, &kSessionHooks};

void forget_models();

inline constexpr Engine kEngine{.hooks = kHookTables, .arrive = forget_models};

}  // namespace lmprof::probe::mnn
