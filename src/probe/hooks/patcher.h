// Points the slots of loaded modules at the hooks.
#pragma once

#include <span>
#include <string_view>

#include "probe/hooks/hook.h"

namespace lmprof::probe {

// Patches what is loaded now. `tables` must outlive the process's use of the probe.
// `outer` may be null.
void install_hooks(std::span<const HookTable* const> tables, const HookTable* outer);

// Patches modules loaded since the last call. Cheap when there are none, but it may wait for the
// loader, so it is not for hot paths.
void hook_new_modules();

// At exit, leaves a note if a module that calls an engine was never patched.
void note_modules_left_unhooked();

// Null unless a hook of that name is installed.
const Hook* find_hook(std::string_view symbol);

// What to call in place of `target`. That is `target` itself if it can't be hooked.
void* thunk_for(const Hook& hook, void* target);

// The same for a hook that is in no installed table, because its function has no symbol.
void* own_thunk_for(const Hook& hook, void* target);

// Gives the address itself if it is no thunk of the probe's.
Hooked look_behind(void* thunk);

}  // namespace lmprof::probe
