// What has been worked out about one model's graphs and nodes, so that no later step reads a name.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "abi/records.h"
#include "probe/engines/litert/tflite.h"

namespace lmprof::probe::litert {

// A node, or one of the ops that XNNPACK made of several.
struct KnownOp {
  abi::NameId op;
  abi::NameId module;  // 0 if unknown
  std::int32_t layer;
  std::uint32_t operand_count;  // with the output, which is the last
  std::array<abi::OperandInfo, 3> operands;
  std::uint64_t microseconds;  // of its latest run, in XNNPACK
};

struct KnownNode {
  const Node* node;
  const IntArray* outputs;  // tells it from an earlier node at that address
  KnownOp* itself;
  abi::NameId backend;
  abi::NameId device;
  std::span<KnownOp> inside;
};

// Tensors are given by their index, or -1.
struct KnownGraph {
  const Context* context;
  const Node* first;
  const Node* last;
  std::ptrdiff_t positions;
  std::ptrdiff_t tokens;
  bool gives_logits;
};

// Zeroed memory is a valid object. It maps its memory at the first use.
class GraphCache {
 public:
  // Each gives an entry that holds only its key if it is new, and null if there is no room.
  KnownGraph* entry_for(const Context& graph);
  KnownNode* entry_for(const Node& node);

  // Ops that are added one after the other lie side by side. Null if there is no room.
  KnownOp* add_op();

  // Any thread may call the first. The second empties a stale cache, and is called between steps.
  void mark_stale() { __atomic_store_n(&is_stale_, true, __ATOMIC_RELAXED); }
  void drop_if_stale();
  void release();

 private:
  struct Tables;
  Tables* tables();

  Tables* tables_;
  std::size_t node_count_;
  std::size_t op_count_;
  bool is_stale_;
};

}  // namespace lmprof::probe::litert
