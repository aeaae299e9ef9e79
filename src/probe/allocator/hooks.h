// `record --allocations`. The hooks sit in the callers' slots, so they time whichever allocator
// those are bound to, a preloaded one included.
#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe::allocator {

extern const HookTable kHooks;

// Comes before the hooks are installed, which they are only then. Each phase's begin and end write
// the thread's counts, which makes them exact for that thread.
void start();
// Spent in the allocator so far.
abi::Ticks time_of_thread();

// Says that the thread's frames at this address and deeper are gone.
void leave_calls_up_to(const void* frame);

}  // namespace lmprof::probe::allocator
