// The nodes of a compiled model, as its CPU plugin runs them: their ops, layers and shapes.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "probe/engines/openvino/runtime.h"

namespace lmprof::probe::openvino {

// In a Node's operands, a length that depends on the batch.
inline constexpr std::uint32_t kDynamic = ~0U;

struct Node {
  enum class Kind : std::uint8_t {
    kOther,
    kConstant,
    kState,  // it reads or writes the KV cache
    kLookUp,
    kShape,
    kNorm,
    kProjection,
    kProduct,  // of two activations
    kAttention,
  };
  static constexpr std::size_t kMaxInputs = 6;

  NameId name;
  NameId label;  // the name, with that of the implementation
  NameId op;
  NameId preparation_label;
  NameId preparation_op;
  NameId module;
  std::int32_t layer;
  Kind kind;
  bool makes_logits;  // so it has fewer rows than the batch has tokens
  bool has_shapes;    // those of its operands follow from the batch
  std::uint32_t inputs;
  std::array<std::uint32_t, kMaxInputs> producers;
  std::array<abi::OperandInfo, kMaxInputs> operands;
  abi::OperandInfo output;
};

// Zeroed memory is an empty graph.
class Graph {
 public:
  // Call it before the first inference, after which the plugin gives that inference's lengths in
  // place of the dynamic ones. If it fails, the graph stays empty.
  void read(Request& request, const CompiledModel& model, bool is_paged);
  // The plugin chooses a node's implementation as it runs, and anew for other shapes.
  void read_implementations(Request& request);
  void free();

  std::span<const Node> nodes() const { return {nodes_, count_}; }
  const Node* find(std::string_view name) const;
  std::uint64_t constant_bytes() const { return constant_bytes_; }

 private:
  bool read_nodes(const CompiledModel& model);
  bool read_profile(Request& request);
  std::uint32_t& entry_for(std::string_view name) const;

  Node* nodes_;
  std::size_t count_;
  std::uint32_t* by_name_;  // places plus one, in a hash table with twice as many entries as nodes
  std::uint64_t constant_bytes_;
};

// Gives each node its layer and module, and decides whether its shapes are known. Producers must
// come before their consumers.
void place_nodes(std::span<Node> nodes, bool is_paged);

}  // namespace lmprof::probe::openvino
