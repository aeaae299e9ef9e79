// A ggml that is linked into the program. Its functions are hooked at their entries, and some of
// those that have slots in a shared build are inlined here.
#pragma once

#include <string_view>

namespace lmprof::probe::ggml {

// Has it hooked, if the program has one and that is safe. Call it before the hooks are installed.
void look_for_static_build();
bool is_static_build();
// Whether ggml_barrier comes down to a call to OpenMP there.
bool has_inlined_openmp_barrier();

// Whether the symbol is a back end's own function behind ggml_backend_graph_compute_async, or
// behind ggml_backend_synchronize.
bool computes_for_back_end(std::string_view symbol);
bool waits_for_back_end(std::string_view symbol);

}  // namespace lmprof::probe::ggml
