// Checks a ggml release's tensor layout, and tells the nodes that do work from views and skipped
// ones.
#include "probe/engines/ggml/library.h"

#include <algorithm>
#include <array>

namespace lmprof::probe::ggml {
namespace {

// Not every release has a version to ask for. So this checks the struct's size, and the offset of
// the name. That is the last field that the probe reads, so any change before it would move it.
bool has_known_layout(const Functions& ggml) {
  if (ggml.tensor_overhead == nullptr || ggml.tensor_name == nullptr ||
      ggml.tensor_overhead() != kObjectHeaderBytes + sizeof(Tensor)) {
    return false;
  }
  const Tensor tensor{};
  return ggml.tensor_name(&tensor) == tensor.name_buffer.data();
}

}  // namespace

Library::Library(const Functions& functions)
    : functions_(functions),
      layout_is_known_(has_known_layout(functions) && functions.graph_nodes != nullptr &&
                       functions.graph_node_count != nullptr &&
                       functions.op_description != nullptr && functions.type_name != nullptr) {}

void Library::learn_flags_from(Nodes nodes) {
  has_compute_flag_ = std::any_of(nodes.begin(), nodes.end(), [](const Tensor* node) {
    return (node->flags & kMustComputeFlag) != 0;
  });
}

bool Library::is_computed(const Tensor& node) {
  const auto op = static_cast<std::uint8_t>(node.op);
  if (!seen_ops_[op]) [[unlikely]] {
    constexpr std::array<std::string_view, 5> kViews = {"NONE", "VIEW", "RESHAPE", "PERMUTE",
                                                        "TRANSPOSE"};
    view_ops_[op] = std::find(kViews.begin(), kViews.end(), op_name(node)) != kViews.end();
    seen_ops_[op] = true;
  }
  return !view_ops_[op] && (!has_compute_flag_ || (node.flags & kMustComputeFlag) != 0);
}

bool Library::does_work(const Tensor& node) {
  return is_computed(node) && node.dims[0] != 0 && node.dims[1] != 0 && node.dims[2] != 0 &&
         node.dims[3] != 0;
}

}  // namespace lmprof::probe::ggml
