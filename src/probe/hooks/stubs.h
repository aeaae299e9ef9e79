// A stub stands in for one copy of a hooked function. It turns each call into a Call for the hook.
#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe {

// The same one for the same hook and function. Null once all are taken.
void* stub_for(const Hook& hook, void* function);

// Gives no function if the address is not a stub's.
Hooked hooked_by_stub(const void* address);

// Frees the stubs of the functions that `is_loaded` no longer finds.
void free_stubs_unless(bool (*is_loaded)(const void* function));

}  // namespace lmprof::probe
