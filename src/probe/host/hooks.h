// Hooks on the C and C++ runtimes, for what a program does around its engine.
#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe::host {

// Notice programs that are started in a way that keeps them out of this recording.
extern const HookTable kExecHooks;
// Notice calls that an exception or a longjmp has left.
extern const HookTable kUnwindingHooks;

// Call it before they are installed. `leave` is told that a thread's frames at an address and
// deeper are gone.
void observe_unwinding(void (*leave)(const void* frame));

}  // namespace lmprof::probe::host
