// XNNPACK keeps the order of the nodes, but it fuses some, drops some, and adds conversions. It
// does none of that to a multiplication. So those are paired one to one, and what lies between two
// of them is paired as the longest common subsequence of the kinds.
#include "probe/engines/litert/matching.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "probe/engines/litert/nodes.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::litert {
namespace {

// Each kind's names in XNNPACK and in the file's schema, between commas.
constexpr std::array<std::string_view, 23> kKinds = {
    ",Fully Connected,Dynamic Fully Connected,Batch Matrix Multiply,Convolution,Deconvolution,"
    "FULLY_CONNECTED,BATCH_MATMUL,CONV_2D,DEPTHWISE_CONV_2D,TRANSPOSE_CONV,",
    ",Add,ADD,",
    ",Subtract,SUB,",
    ",Multiply,MUL,",
    ",Divide,DIV,",
    ",Mean,Mean Squared,Sum,Sum Squared,MEAN,SUM,",
    ",Reciprocal Square Root,RSQRT,",
    ",Square Root,SQRT,",
    ",Square,SQUARE,",
    ",Softmax,SOFTMAX,",
    ",Sigmoid,LOGISTIC,",
    ",GELU,ApproxGELU,",
    ",TanH,TANH,",
    ",Sine,SIN,",
    ",Cosine,COS,",
    ",Negate,NEG,",
    ",Maximum,MAXIMUM,",
    ",Minimum,MINIMUM,",
    ",Static Reshape,RESHAPE,EXPAND_DIMS,",
    ",Transpose,TRANSPOSE,",
    ",Slice,SLICE,STRIDED_SLICE,",
    ",Copy,CONCATENATION,SPLIT,",
    ",Convert,QUANTIZE,DEQUANTIZE,"};

using Kind = std::uint8_t;
constexpr Kind kMultiplication = 0;
constexpr Kind kOtherKind = kKinds.size();
constexpr std::size_t kLongestStretch = 96;

Kind kind_named(std::string_view name) {
  if (const std::size_t types = name.find(" ("); types != name.npos) name = {name.data(), types};
  for (Kind kind = 0; kind < kOtherKind && !name.empty(); ++kind) {
    const std::string_view names = kKinds[kind];
    for (std::size_t place = names.find(name, 1); place != names.npos;
         place = names.find(name, place + 1)) {
      if (names[place - 1] == ',' && names[place + name.size()] == ',') return kind;
    }
  }
  return kOtherKind;
}

Kind kind_of(const KnownOp& op) { return kind_named(text_of(op.op)); }

class Matcher {
 public:
  Matcher(Context& graph, FindNode find_node) : graph_(&graph), find_node_(find_node) {}

  Kind kind_of_node(std::int32_t index) const {
    const Node* node = node_at(index);
    return node != nullptr ? kind_named(op_of(registration_of(*node))) : kOtherKind;
  }

  void pair(KnownOp& op, std::int32_t index) const { describe_node(*graph_, *node_at(index), op); }

  void pair_stretch(std::span<KnownOp> ops, std::span<const std::int32_t> nodes) const {
    if (ops.size() > kLongestStretch || nodes.size() > kLongestStretch) return;
    std::array<Kind, kLongestStretch> op_kinds{};
    std::array<Kind, kLongestStretch> node_kinds{};
    std::ranges::transform(ops, op_kinds.begin(), kind_of);
    std::ranges::transform(nodes, node_kinds.begin(),
                           [&](std::int32_t index) { return kind_of_node(index); });
    const auto fit = [&](std::size_t op, std::size_t node) {
      return op_kinds[op] == node_kinds[node] && op_kinds[op] != kOtherKind;
    };
    // How many pairs there can be from that op and that node on.
    std::array<std::array<std::uint8_t, kLongestStretch + 1>, kLongestStretch + 1> pairs{};
    for (std::size_t op = ops.size(); op-- > 0;) {
      for (std::size_t node = nodes.size(); node-- > 0;) {
        pairs[op][node] = fit(op, node) ? static_cast<std::uint8_t>(pairs[op + 1][node + 1] + 1)
                                        : std::max(pairs[op + 1][node], pairs[op][node + 1]);
      }
    }
    for (std::size_t op = 0, node = 0; op < ops.size() && node < nodes.size();) {
      if (fit(op, node)) {
        pair(ops[op++], nodes[node++]);
      } else {
        ++(pairs[op + 1][node] >= pairs[op][node + 1] ? op : node);
      }
    }
  }

 private:
  const Node* node_at(std::int32_t index) const {
    const Node* node = nullptr;
    const Registration* registration = nullptr;
    return find_node_(graph_, index, &node, &registration) == 0 ? node : nullptr;
  }

  Context* graph_;
  FindNode find_node_;
};

// An op that XNNPACK added prepares the input of the next.
void name_added_ops(std::span<KnownOp> ops) {
  for (std::size_t place = ops.size(); place-- > 1;) {
    KnownOp& op = ops[place - 1];
    if (op.module != 0 || op.operand_count != 0) continue;
    op.module = ops[place].module;
    op.layer = ops[place].layer;
  }
}

}  // namespace

void match_with_nodes(Context& graph, const Node& delegates, FindNode find_node,
                      std::span<KnownOp> ops) {
  const auto* delegation = static_cast<const Delegation*>(delegates.parameters);
  if (delegation == nullptr || delegation->delegate != delegates.delegate) return;
  const Matcher matcher(graph, find_node);
  const auto op_multiplies = [](const KnownOp& op) { return kind_of(op) == kMultiplication; };
  const auto node_multiplies = [&](std::int32_t index) {
    return matcher.kind_of_node(index) == kMultiplication;
  };
  const std::span nodes = items_of(delegation->replaced_nodes);
  if (std::ranges::count_if(ops, op_multiplies) != std::ranges::count_if(nodes, node_multiplies)) {
    return remark(
        "Some of XNNPACK's ops could not be matched with the model's nodes, so they have no "
        "module, layer or shapes.");
  }
  auto op = ops.begin();
  for (auto node = nodes.begin();; ++op, ++node) {
    const auto next_op = std::find_if(op, ops.end(), op_multiplies);
    const auto next_node = std::find_if(node, nodes.end(), node_multiplies);
    matcher.pair_stretch({op, next_op}, {node, next_node});
    if (next_op == ops.end()) break;
    matcher.pair(*(op = next_op), *(node = next_node));
  }
  name_added_ops(ops);
}

}  // namespace lmprof::probe::litert
