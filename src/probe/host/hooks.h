// Hooks on the C and C++ runtimes, for what a program does around its engine.
#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe::host {

// Give each program that is started a probe that it can load, and notice those that are missed.
extern const HookTable kExecHooks;
// Keep the probe's memory out of what the program locks.
extern const HookTable kLockedMemoryHooks;
// Notice calls that an exception or a longjmp has left.
extern const HookTable kUnwindingHooks;

// Call it before kUnwindingHooks are installed. `leave` is told that a thread's frames at an
// address and deeper are gone.
void observe_unwinding(void (*leave)(const void* frame));

}  // namespace lmprof::probe::host
