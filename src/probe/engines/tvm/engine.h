// Support for TVM and MLC LLM. It wraps the functions that a program fetches through tvm-ffi, and
// hooks its tensor copies.
#pragma once

#include "probe/engines/engine.h"

namespace lmprof::probe::tvm {

extern const HookTable kFunctionHooks;
extern const HookTable kCopyHooks;
inline constexpr std::array kHookTables = {&kFunctionHooks, &kCopyHooks};

inline constexpr Engine kEngine{.hooks = kHookTables};

}  // namespace lmprof::probe::tvm
