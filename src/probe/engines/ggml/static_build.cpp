// Decides from the program's symbols whether a ggml in it can be hooked.
#include "probe/engines/ggml/static_build.h"

#include <cstring>

#include "probe/hooks/entries/entries.h"
#include "probe/hooks/renamed_ggml.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {
namespace {

bool is_of_back_end(std::string_view symbol, std::string_view end) {
  return symbol.ends_with(end) && symbol.find("ggml_backend_") != std::string_view::npos;
}

}  // namespace

void look_for_static_build() {
  // Another thread may be running the very instructions that would be overwritten.
  if (starts_late) return;
  ProgramSymbols symbols;
  if (!symbols.open_if_it_has(kOfGgmlBase)) return;
  // Go moves an engine from thread to thread, and the hooks keep their state for each thread.
  if (symbols.find("runtime.main") != nullptr) return symbols.close();
  if (symbols.is_optimized_as_a_whole("ggml")) {
    note(
        "The ggml in the program was not observed, since link-time optimisation may have inlined "
        "its functions or changed their arguments. Build it with -DGGML_LTO=OFF.");
    return symbols.close();
  }
  hook_engine_in_program(symbols);
}

bool is_static_build() { return static_program.segments != nullptr; }

bool has_inlined_openmp_barrier() {
  bool has_slot = false;
  if (!is_static_build()) return false;
  module_containing(static_program.segments).for_each_slot([&](const char* symbol, void**) {
    has_slot |=
        std::strcmp(symbol, "GOMP_barrier") == 0 || std::strcmp(symbol, "__kmpc_barrier") == 0;
  });
  return has_slot;
}

// The mangled names give the arguments too.
bool computes_for_back_end(std::string_view symbol) {
  return is_of_back_end(symbol, "_graph_computeP12ggml_backendP11ggml_cgraph");
}

bool waits_for_back_end(std::string_view symbol) {
  return is_of_back_end(symbol, "_synchronizeP12ggml_backend");
}

}  // namespace lmprof::probe::ggml
