// The functions of one copy of libggml-base.
#pragma once

#include <array>
#include <span>

#include "probe/engines/ggml/tensor.h"

namespace lmprof::probe::ggml {

using Nodes = std::span<const Tensor* const>;

class Library {
 public:
  // Switches to the copy that holds `function`, unless it is the one from the last call.
  void select(const void* function);

  // Whether Tensor has this release's layout. If not, only backend_name may be called.
  bool layout_is_known() const { return layout_is_known_; }

  const char* backend_name(Backend* backend) const {
    return backend_name_ != nullptr ? backend_name_(backend) : "unknown";
  }
  Nodes nodes(Graph* graph) const {
    return {graph_nodes_(graph), static_cast<std::size_t>(graph_node_count_(graph))};
  }
  const char* op_name(const Tensor& node) const { return op_description_(&node); }
  const char* type_name(const Tensor& tensor) const { return type_name_(tensor.type); }

  bool knows_bytes() const { return bytes_ != nullptr; }
  std::size_t bytes(const Tensor& tensor) const { return bytes_(&tensor); }

  // False for views, empty tensors and branches that are switched off.
  bool does_work(const Tensor& node);

 private:
  enum class OpKind : std::uint8_t { kNotSeenYet, kView, kWork };

  const void* selected_by_ = nullptr;
  bool layout_is_known_ = false;
  bool has_compute_flag_ = false;
  const char* (*backend_name_)(Backend*) = nullptr;
  const Tensor* const* (*graph_nodes_)(Graph*) = nullptr;
  int (*graph_node_count_)(Graph*) = nullptr;
  const char* (*op_description_)(const Tensor*) = nullptr;
  const char* (*type_name_)(std::int32_t) = nullptr;
  std::size_t (*bytes_)(const Tensor*) = nullptr;
  std::array<OpKind, 256> op_kinds_{};
};

}  // namespace lmprof::probe::ggml
