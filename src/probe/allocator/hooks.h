// The hooks of `record --allocations`, which count and time calls of malloc, free, new and delete.
// They are installed in the callers' import slots, so they time whichever allocator the program
// uses, a preloaded one included.
#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe::allocator {

extern const HookTable kHooks;

// Switches these hooks on. Call it before hooks are installed. A thread writes its counts at each
// begin and end of a phase, so that they are exact for its own phases.
void start();
// The time that this thread has spent in the allocator so far.
abi::Ticks time_of_thread();

// Call it when an exception or a longjmp has left the stack frames at this address and deeper.
void leave_calls_up_to(const void* frame);

}  // namespace lmprof::probe::allocator
