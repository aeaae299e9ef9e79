// Decides whether the entries of the program's own functions get ExecuTorch's hooks.
#include "probe/engines/executorch/static_build.h"

#include "probe/engines/executorch/engine.h"
#include "probe/hooks/entries/entries.h"
#include "probe/hooks/module.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::executorch {
namespace {

constinit ProgramSymbols own_symbols;

}  // namespace

void look_for_static_build() {
  // After a late start, another thread may be running the instructions that would be overwritten.
  if (starts_late || static_program.segments != nullptr) return;
  // The runner has no library of its own, so it may be in a program whose runtime is shared.
  if (!own_symbols.open_if_it_has(kExecute) && !own_symbols.open_if_it_has(kSampleFloats)) return;
  if (own_symbols.is_optimized_as_a_whole("executorch")) {
    note(
        "The ExecuTorch in the program was not observed, since link-time optimisation may have "
        "inlined its functions or changed their arguments. Build it without.");
    return own_symbols.close();
  }
  hook_engine_in_program(own_symbols);
}

const char* function_in_program(const void* address) {
  const auto* symbol = own_symbols.function_at(reinterpret_cast<std::uintptr_t>(address));
  return symbol != nullptr ? own_symbols.name_of(*symbol) : nullptr;
}

}  // namespace lmprof::probe::executorch
