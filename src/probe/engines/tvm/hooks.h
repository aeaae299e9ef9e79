#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe::tvm {

extern const HookTable kFunctionHooks;
extern const HookTable kCopyHooks;

}  // namespace lmprof::probe::tvm
