// Finds the loaded libggml-base that a ggml function belongs to, and looks up the functions that
// the probe calls in it.
#include "probe/engines/ggml/library_lookup.h"

#include <cstring>

#include "probe/engines/ggml/library.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {

Module base_module(const void* function) {
  constexpr const char* kOfBase = "ggml_type_name";
  const Module module = module_containing(function);
  if (module.find(kOfBase) != nullptr) return module;
  // If several copies are loaded, the caller's own import slot points at the right one. If the
  // loader has not bound that slot yet, the first copy is taken.
  const void* bound = nullptr;
  module.for_each_slot([&](const char* symbol, void** slot) {
    if (std::strcmp(symbol, "ggml_nbytes") == 0 && !module.contains(*slot)) bound = *slot;
  });
  return module_containing(bound != nullptr ? bound : find_anywhere(kOfBase));
}

bool gives_statuses(const Module& base) { return base.find("ggml_status_to_string") != nullptr; }

std::string_view version_of(const Module& base) {
  const char* (*version)() = nullptr;
  // ollama's build gives null.
  const char* text = bind(base, "ggml_version", version) ? version() : nullptr;
  return text != nullptr ? text : "";
}

void Library::select(const void* function) {
  const std::uint32_t epoch = unload_epoch.load(std::memory_order_relaxed);
  // After a fork during a dlclose, the list of modules can't be read (see module_list_is_torn), so
  // the last answer stays.
  if (function == selected_by_ && (epoch == selected_in_epoch_ || module_list_is_torn)) [[likely]] {
    return;
  }
  const Module module = base_module(function);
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
  selected_in_epoch_ = epoch;
  // The release that added kMustComputeFlag also added this function.
  has_compute_flag_ = module.find("ggml_build_forward_select") != nullptr;
  if (layout_is_known_) return;
  const std::string_view version = version_of(module);
  note_formatted(
      "%s%.32s has a tensor layout that lmprof doesn't know, so its ops were not read. A "
      "newer lmprof may know it.",
      version.empty() ? "This ggml release" : "ggml ", version.data());
}

}  // namespace lmprof::probe::ggml
