// TVM and MLC LLM, from the functions that a program fetches through tvm-ffi, and from its copies.
#pragma once

#include "probe/engines/engine.h"

namespace lmprof::probe::tvm {

extern const HookTable kFunctionHooks;
extern const HookTable kCopyHooks;
inline constexpr std::array kHookTables = {&kFunctionHooks, &kCopyHooks};

inline constexpr Engine kEngine{.hooks = kHookTables};

}  // namespace lmprof::probe::tvm
