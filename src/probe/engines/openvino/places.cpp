// Finds each node's layer and module. An export from PyTorch has them in its nodes' names. A model
// that GenAI builds from a GGUF has names such as "MatMul_27", so there the edges must tell.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "probe/engines/openvino/graph.h"

namespace lmprof::probe::openvino {
namespace {

using enum Node::Kind;

constexpr std::int32_t kNothing = -1;
constexpr std::int32_t kSeveral = -2;
constexpr std::int32_t kLogits = -3;

// What the edges say about a node.
struct Flow {
  std::int32_t attentions_before;  // on the longest path to it
  std::int32_t prepares;           // the layer whose attention it works for, or one of the above
  bool feeds_projection;           // on the way there
  bool is_projected;               // a projection or attention lies before it
  bool follows_attention;          // with no projection in between
  bool is_in_mlp;                  // a norm is the last of attention and norms before it
  bool holds_past;                 // so it has more positions than the batch has tokens
};

std::span<const std::uint32_t> producers_of(const Node& node) {
  return std::span(node.producers).first(node.inputs);
}

// Shapes are computed from any layer's tensors, and say nothing about where they are used.
void follow_forwards(std::span<const Node> nodes, std::span<Flow> flows) {
  for (std::size_t place = 0; place < nodes.size(); ++place) {
    Flow& flow = flows[place] = {.prepares = kNothing, .holds_past = nodes[place].kind == kState};
    bool follows_projected_attention = false;
    for (const std::uint32_t from : producers_of(nodes[place])) {
      const Node::Kind kind = nodes[from].kind;
      const Flow& before = flows[from];
      if (kind == kShape) continue;
      flow.attentions_before =
          std::max(flow.attentions_before, before.attentions_before + (kind == kAttention ? 1 : 0));
      flow.is_projected |= before.is_projected || kind == kProjection;
      flow.follows_attention |=
          kind == kAttention || (before.follows_attention && kind != kProjection);
      follows_projected_attention |= before.follows_attention && kind == kProjection;
      flow.is_in_mlp |= kind == kNorm || (before.is_in_mlp && kind != kAttention);
      flow.holds_past |= before.holds_past && kind != kAttention && kind != kProduct;
    }
    if (follows_projected_attention) flow.is_in_mlp = false;
  }
}

// Goes back from each attention, and from the last projection, as far as the norm before it.
void follow_backwards(std::span<const Node> nodes, std::span<Flow> flows) {
  bool has_head = false;
  for (std::size_t place = nodes.size(); place-- > 0;) {
    const Node::Kind kind = nodes[place].kind;
    Flow& flow = flows[place];
    if (kind == kAttention) flow.prepares = flow.attentions_before;
    if (kind == kProjection && !std::exchange(has_head, true)) flow.prepares = kLogits;
    if (flow.prepares == kNothing || kind == kShape || (kind == kNorm && flow.feeds_projection))
      continue;
    for (const std::uint32_t from : producers_of(nodes[place])) {
      Flow& before = flows[from];
      const bool is_shared = before.prepares != kNothing && before.prepares != flow.prepares;
      before.prepares = is_shared ? kSeveral : flow.prepares;
      before.feeds_projection |=
          kind != kAttention && (kind == kProjection || flow.feeds_projection);
    }
  }
}

// "__module.model.layers.3.mlp/aten::mul/Multiply" is in "model.layers.3.mlp".
std::string_view module_in(std::string_view name) {
  constexpr std::string_view kPrefix = "__module.";
  if (!name.starts_with(kPrefix)) return {};
  name.remove_prefix(kPrefix.size());
  return {name.data(), std::min(name.find('/'), name.size())};
}

// The first number in a module's path.
std::int32_t layer_in(std::string_view module) {
  for (std::size_t dot = 0; dot + 1 < module.size(); ++dot) {
    if (module[dot] == '.' && module[dot + 1] >= '0' && module[dot + 1] <= '9')
      return static_cast<std::int32_t>(std::strtol(&module[dot + 1], nullptr, 10));
  }
  return -1;
}

// Its module's usual name, in a model whose layers are attention and an MLP, each behind a norm.
std::string_view module_by_edges(const Node& node, const Flow& flow) {
  if (node.kind == kNorm) return "norm";
  if (node.kind == kState) return "kv_cache";
  if (node.kind == kLookUp && !flow.is_projected && node.operands[0].rank > 1 &&
      node.operands[0].dims[0] != kDynamic)
    return "embed_tokens";
  if (flow.prepares == kLogits) return "lm_head";
  if (node.kind == kProjection && flow.prepares >= 0) return "self_attn.qkv_proj";
  if (node.kind == kProjection && flow.follows_attention) return "self_attn.o_proj";
  if (flow.prepares != kNothing || flow.follows_attention || flow.holds_past) return "self_attn";
  return flow.is_projected && flow.is_in_mlp ? "mlp" : "";
}

// Whether the batch gives an operand's dynamic lengths. Activations have the batch's axes outside
// their width. A mask's last axis is dynamic, and a stateful model has other tensors with a
// single dynamic axis, which may be either of the batch's.
bool follows_from_batch(const abi::OperandInfo& operand, bool is_paged) {
  const auto dynamic = std::ranges::count(std::span(operand.dims).first(operand.rank), kDynamic);
  return dynamic == 0 || (operand.dims[0] != kDynamic && operand.dims[0] > 1 && dynamic <= 2 &&
                          (is_paged || dynamic == 2));
}

void decide_shapes(Node& node, std::span<const Flow> flows, const Flow& flow, bool is_paged) {
  constexpr std::uint32_t kQueryKeyAndValue = 3;
  if (node.kind == kAttention) node.inputs = std::min(node.inputs, kQueryKeyAndValue);
  // A reshape may hide the width that a projection takes, which its matrix shows.
  abi::OperandInfo& first = node.operands[0];
  if (node.kind == kProjection && node.inputs > 1 && first.dims[0] == kDynamic &&
      node.operands[1].rank == 2 && node.operands[1].dims[1] == node.output.dims[0])
    first.dims[0] = node.operands[1].dims[0];
  node.has_shapes = node.output.type != 0 && follows_from_batch(node.output, is_paged) &&
                    (node.kind == kAttention || !flow.holds_past);
  for (std::uint32_t input = 0; input < node.inputs; ++input) {
    node.has_shapes &= follows_from_batch(node.operands[input], is_paged) &&
                       !flows[node.producers[input]].holds_past;
  }
}

}  // namespace

void place_nodes(std::span<Node> nodes, bool is_paged) {
  auto* memory = static_cast<Flow*>(std::calloc(nodes.size(), sizeof(Flow)));
  if (memory == nullptr) return;
  const std::span flows(memory, nodes.size());
  follow_forwards(nodes, flows);
  follow_backwards(nodes, flows);
  const bool has_modules = std::ranges::any_of(nodes, [](const Node& node) {
    return node.kind == kProjection && !module_in(text_of(node.name)).empty();
  });
  // Edges tell nothing of a model that is made of other ops.
  const auto has = [&](Node::Kind kind) {
    return std::ranges::count(nodes, kind, &Node::kind) > 0;
  };
  const bool is_usual = has(kProjection) && has(kAttention) && has(kNorm);
  bool has_logits = false;
  for (std::size_t place = 0; place < nodes.size(); ++place) {
    Node& node = nodes[place];
    const Flow& flow = flows[place];
    const std::string_view named = module_in(text_of(node.name));
    // In a model with names, only some kinds of node are told apart by less.
    const bool goes_by_edges =
        !has_modules ||
        (named.empty() && (node.kind == kNorm || node.kind == kLookUp || node.kind == kState));
    const std::string_view module = goes_by_edges && is_usual ? module_by_edges(node, flow) : named;
    node.module = module.empty() ? 0 : intern(module);
    node.layer = !named.empty() || !is_usual ? layer_in(named)
                 : flow.prepares >= 0        ? flow.prepares
                 : flow.prepares == kNothing ? flow.attentions_before - 1
                                             : -1;
    node.makes_logits = has_logits |= flow.prepares == kLogits && node.kind == kProjection;
    decide_shapes(node, flows, flow, is_paged);
    // Between the last norm and the head, GenAI picks the rows that need logits.
    if (flow.prepares == kLogits && node.kind != kNorm && !node.makes_logits)
      node.has_shapes = false;
  }
  std::free(memory);
}

}  // namespace lmprof::probe::openvino
