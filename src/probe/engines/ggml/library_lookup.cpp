// Finds the functions of a ggml that is a shared library.
#include "probe/engines/ggml/library.h"
#include "probe/hooks/module.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {

void Library::select(const void* function) {
  if (function == selected_by_) [[likely]] {
    return;
  }
  const Module module = module_containing(function);
  Functions found{};
  bind(module, "ggml_backend_name", found.backend_name);
  bind(module, "ggml_nbytes", found.bytes);
  bind(module, "ggml_tensor_overhead", found.tensor_overhead);
  bind(module, "ggml_get_name", found.tensor_name);
  bind(module, "ggml_graph_nodes", found.graph_nodes);
  bind(module, "ggml_graph_n_nodes", found.graph_node_count);
  bind(module, "ggml_op_desc", found.op_description);
  bind(module, "ggml_type_name", found.type_name);
  *this = Library(found);
  selected_by_ = function;
  // The flag came with this function.
  has_compute_flag_ = module.find("ggml_build_forward_select") != nullptr;
  if (!layout_is_known_) {
    note(
        "This ggml release has a tensor layout that lmprof doesn't know, so its ops were not "
        "read. A newer lmprof may know it.");
  }
}

}  // namespace lmprof::probe::ggml
