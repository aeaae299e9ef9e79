// The assembly stubs behind the hooks that take a Call (see call.h). A stub stands in for one copy
// of a hooked function. It saves the caller's registers as a Call, and runs the hook.
#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe {

// The stub for this hook and function, which is the same at each call. Null once all stubs are in
// use.
void* stub_for(const Hook& hook, void* function);

// The function and hook that a stub stands for. Both are null if the address is not a stub's.
Hooked hooked_by_stub(const void* address);

// Frees the stubs of the functions that `is_loaded` no longer finds.
void free_stubs_unless(bool (*is_loaded)(const void* function));

}  // namespace lmprof::probe
