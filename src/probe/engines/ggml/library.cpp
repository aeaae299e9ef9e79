#include "probe/engines/ggml/library.h"

#include <algorithm>

#include "probe/hooks/module.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {
namespace {

// Older releases have no version to ask for, so this checks the size and the last field that is
// read. A change anywhere before the name moves it.
bool has_known_layout(const Module& module) {
  std::size_t (*tensor_overhead)() = nullptr;
  const char* (*get_name)(const Tensor*) = nullptr;
  if (!bind(module, "ggml_tensor_overhead", tensor_overhead) ||
      !bind(module, "ggml_get_name", get_name) ||
      tensor_overhead() != kObjectHeaderBytes + sizeof(Tensor)) {
    return false;
  }
  const Tensor tensor{};
  return get_name(&tensor) == tensor.name_buffer.data();
}

}  // namespace

void Library::select(const void* function) {
  if (function == selected_by_) [[likely]] {
    return;
  }
  *this = {};
  selected_by_ = function;
  const Module module = module_containing(function);
  bind(module, "ggml_backend_name", backend_name_);
  bind(module, "ggml_nbytes", bytes_);
  layout_is_known_ = has_known_layout(module) && bind(module, "ggml_graph_nodes", graph_nodes_) &&
                     bind(module, "ggml_graph_n_nodes", graph_node_count_) &&
                     bind(module, "ggml_op_desc", op_description_) &&
                     bind(module, "ggml_type_name", type_name_);
  // The flag came with this function. Before it, no node has the flag and all are computed.
  has_compute_flag_ = module.find("ggml_build_forward_select") != nullptr;
  if (!layout_is_known_) {
    note(
        "This ggml release has a tensor layout that lmprof doesn't know, so its ops were not "
        "read. A newer lmprof may know it.");
  }
}

bool Library::does_work(const Tensor& node) {
  OpKind& kind = op_kinds_[static_cast<std::uint8_t>(node.op)];
  if (kind == OpKind::kNotSeenYet) [[unlikely]] {
    constexpr std::array<std::string_view, 5> kViews = {"NONE", "VIEW", "RESHAPE", "PERMUTE",
                                                        "TRANSPOSE"};
    const bool is_view = std::find(kViews.begin(), kViews.end(), op_name(node)) != kViews.end();
    kind = is_view ? OpKind::kView : OpKind::kWork;
  }
  return kind == OpKind::kWork && (!has_compute_flag_ || (node.flags & kMustComputeFlag) != 0) &&
         node.dims[0] != 0 && node.dims[1] != 0 && node.dims[2] != 0 && node.dims[3] != 0;
}

}  // namespace lmprof::probe::ggml
