// Finds the loaded libggml-base that a ggml function belongs to, and looks up the functions that
// the probe calls in it.
#include "probe/engines/ggml/library_lookup.h"

#include <cstring>

#include "probe/engines/ggml/library.h"
#include "probe/hooks/renamed_ggml.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {

Module base_module(const Module& user) {
  if (find_ggml(user, kOfGgmlBase) != nullptr) return user;
  // If several copies are loaded, the caller's own import slot points at the right one. If the
  // loader has not bound that slot yet, the first copy with its prefix is taken.
  const void* bound = nullptr;
  std::string_view prefix;
  user.for_each_slot([&](const char* symbol, void** slot) {
    const char* name = without_ggml_prefix(symbol);
    if (std::strcmp(name, "ggml_nbytes") != 0 || !is_ggml_prefix({symbol, name})) return;
    prefix = {symbol, name};
    if (!user.contains(*slot)) bound = *slot;
  });
  return module_containing(bound != nullptr ? bound : find_ggml_anywhere(prefix, kOfGgmlBase));
}

Module base_module(const void* function) { return base_module(module_containing(function)); }

bool gives_statuses(const Module& base) {
  return find_ggml(base, "ggml_status_to_string") != nullptr;
}

std::string_view version_of(const Module& base) {
  const char* (*version)() = nullptr;
  // ollama's build gives null.
  const char* text = bind_ggml(base, "ggml_version", version) ? version() : nullptr;
  return text != nullptr ? text : "";
}

[[gnu::hot]] void Library::select(const void* function) {
  const std::uint32_t epoch = unload_epoch.load(std::memory_order_relaxed);
  // After a fork during a dlclose, the list of modules can't be read (see module_list_is_torn), so
  // the last answer stays.
  if (function == selected_by_ && (epoch == selected_in_epoch_ || module_list_is_torn)) [[likely]] {
    return;
  }
  look_up(function, epoch);
}

[[gnu::noinline]] void Library::look_up(const void* function, std::uint32_t epoch) {
  const Module module = base_module(function);
  Functions found{};
  bind_ggml(module, "ggml_backend_name", found.backend_name);
  bind_ggml(module, "ggml_nbytes", found.bytes);
  bind_ggml(module, "ggml_tensor_overhead", found.tensor_overhead);
  bind_ggml(module, "ggml_get_name", found.tensor_name);
  bind_ggml(module, "ggml_graph_nodes", found.graph_nodes);
  bind_ggml(module, "ggml_graph_n_nodes", found.graph_node_count);
  bind_ggml(module, "ggml_op_desc", found.op_description);
  bind_ggml(module, "ggml_type_name", found.type_name);
  *this = Library(found);
  selected_by_ = function;
  selected_in_epoch_ = epoch;
  // The release that added kMustComputeFlag also added this function.
  has_compute_flag_ = find_ggml(module, "ggml_build_forward_select") != nullptr;
  if (layout_is_known_) return;
  const std::string_view version = version_of(module);
  note_formatted(
      "%s%.32s has a tensor layout that lmprof doesn't know, so its ops were not read. A "
      "newer lmprof may know it.",
      version.empty() ? "This ggml release" : "ggml ", version.data());
}

}  // namespace lmprof::probe::ggml
