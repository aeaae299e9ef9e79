// Hooks an engine that is linked into the program, and so has no slots, by patching the entries of
// its functions. That is done before the program's own code runs.
#pragma once

#include "probe/hooks/entries/program_symbols.h"
#include "probe/hooks/hook.h"

namespace lmprof::probe {

// Call it before the hooks are installed. From then on, Module finds these symbols in the program.
void hook_engine_in_program(const ProgramSymbols& symbols);

// Patches the entry of each of the program's functions that has a hook. If one can't be moved, it
// patches none and leaves a note, since the hooks rely on each other.
void patch_entries(std::span<const Hook* const> hooks);

bool is_patched_entry(const void* function);

// For `validate`: lets calls pass by the hooks above that level. Two jumps of each remain.
void switch_entries(abi::Level level);

}  // namespace lmprof::probe
