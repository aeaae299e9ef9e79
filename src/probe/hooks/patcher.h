// Installs hooks, by pointing the import slots of the loaded modules at thunks. A thunk is a small
// function that calls a hook with the real function.
#pragma once

#include <span>
#include <string_view>

#include "probe/hooks/hook.h"

namespace lmprof::probe {

// Patches the modules that are loaded now. `tables` must stay valid for as long as the process
// runs. `outer` holds hooks that wrap those, and may be null.
void install_hooks(std::span<const HookTable* const> tables, const HookTable* outer);

// After a late start, puts every slot back. The thunks stay valid, since threads may be in them.
// Only the thread that installed the hooks may call it.
void remove_hooks();

// Patches modules loaded since the last call. Cheap when there are none, but it may wait for the
// loader, so it is not for hot paths.
void hook_new_modules();

// At exit, leaves a note if a module that calls an engine was never patched.
void note_modules_left_unhooked();

// Null unless a hook of that name is installed. A hook's symbol may end in "*" after at least eight
// letters, for a C++ function whose later parameters vary. The longest such match counts.
const Hook* find_hook(std::string_view symbol);

// What to call in place of `target`. That is `target` itself if it can't be hooked.
void* thunk_for(const Hook& hook, void* target);

// The same for a hook that is in no installed table, because its function has no symbol.
void* own_thunk_for(const Hook& hook, void* target);

// The function and the hook that a thunk stands for. For any other address, gives that address and
// no hook.
Hooked resolve_thunk(void* thunk);

}  // namespace lmprof::probe
