// Reads graphs and tensors through the functions of one copy of libggml-base, after checking that
// the copy lays its tensors out as tensor.h does.
#pragma once

#include <bitset>
#include <span>

#include "probe/engines/ggml/tensor.h"

namespace lmprof::probe::ggml {

using Nodes = std::span<const Tensor* const>;

// A function is null if the release lacks it. Programs have this layout compiled in, as part of
// LinkedFunctions, so it must not change.
struct Functions {
  const char* (*backend_name)(Backend*);
  std::size_t (*bytes)(const Tensor*);
  std::size_t (*tensor_overhead)();
  const char* (*tensor_name)(const Tensor*);
  const Tensor* const* (*graph_nodes)(Graph*);
  int (*graph_node_count)(Graph*);
  const char* (*op_description)(const Tensor*);
  const char* (*type_name)(std::int32_t);
};

class Library {
 public:
  Library() = default;
  explicit Library(const Functions& functions);

  // Switches to the libggml-base that `function` belongs to or is linked to. Cheap if that is the
  // same as in the last call.
  void select(const void* function);
  // Finds out from a graph whether this release marks the nodes to compute with a flag. For a
  // static ggml, where `select` can't look that up.
  void learn_flags_from(Nodes nodes);

  // Whether Tensor has this release's layout. If not, only backend_name may be called.
  bool layout_is_known() const { return layout_is_known_; }

  const char* backend_name(Backend* backend) const {
    return functions_.backend_name != nullptr ? functions_.backend_name(backend) : "unknown";
  }
  Nodes nodes(Graph* graph) const {
    return {functions_.graph_nodes(graph),
            static_cast<std::size_t>(functions_.graph_node_count(graph))};
  }
  const char* op_name(const Tensor& node) const { return functions_.op_description(&node); }
  const char* type_name(const Tensor& tensor) const { return functions_.type_name(tensor.type); }

  bool knows_bytes() const { return functions_.bytes != nullptr; }
  std::size_t bytes(const Tensor& tensor) const { return functions_.bytes(&tensor); }

  // False for views, and branches that are switched off.
  bool is_computed(const Tensor& node);
  // As is_computed, and false for empty tensors too.
  bool does_work(const Tensor& node);

 private:
  void look_up(const void* function, std::uint32_t epoch);

  Functions functions_{};
  const void* selected_by_ = nullptr;
  bool layout_is_known_ = false;
  bool has_compute_flag_ = false;  // a release without the flag computes all nodes
  std::uint32_t selected_in_epoch_ = 0;
  // Bit sets keep this small. Each thread has a Library, and a probe that is loaded late gets
  // little static TLS.
  std::bitset<256> seen_ops_;
  std::bitset<256> view_ops_;
};

}  // namespace lmprof::probe::ggml
