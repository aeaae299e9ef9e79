// Parses the names of ggml nodes and weights, to find each node's layer and its name without the
// layer.
#include "probe/engines/ggml/node_names.h"

#include <algorithm>

namespace lmprof::probe::ggml {
namespace {

struct LayerMark {
  int layer = -1;
  std::size_t begin = 0;
  std::size_t end = 0;
};

bool is_digit(char character) { return character >= '0' && character <= '9'; }

LayerMark number_at(std::string_view name, std::size_t begin) {
  constexpr std::size_t kMaxDigits = 5;
  LayerMark mark{.layer = 0, .begin = begin, .end = begin};
  while (mark.end < name.size() && mark.end - begin < kMaxDigits && is_digit(name[mark.end])) {
    mark.layer = mark.layer * 10 + (name[mark.end++] - '0');
  }
  return mark.end == begin ? LayerMark{} : mark;
}

// Finds the layer at the end of a name such as "ffn_up-3" or "cache_k_l3". ggml may add " (view)"
// and the like after it.
LayerMark find_suffix(std::string_view name) {
  const std::size_t end = std::min(name.find(" ("), name.size());
  std::size_t digits = end;
  while (digits > 0 && is_digit(name[digits - 1])) --digits;
  const std::string_view stem(name.data(), digits);
  LayerMark mark = number_at(name, digits);
  if (mark.layer < 0 || mark.end != end) return {};
  if (stem.ends_with('-')) {
    mark.begin -= 1;
  } else if (stem.starts_with("cache_") && stem.ends_with("_l")) {
    mark.begin -= 2;
  } else {
    return {};
  }
  return mark;
}

int layer_in_name(std::string_view name) {
  constexpr std::string_view kBlock = "blk.";
  const std::size_t block = name.find(kBlock);
  if (block != std::string_view::npos) return number_at(name, block + kBlock.size()).layer;
  return find_suffix(name).layer;
}

// ggml calls a node that nobody named "node_17", and a view of one " (view)".
bool is_unnamed(std::string_view name) {
  return name.empty() || name.starts_with("node_") || name.starts_with(" (");
}

int infer_layer(const Tensor& node, int depth_left) {
  const int own = layer_in_name(node.name());
  if (own >= 0 || depth_left == 0) return own;
  // A named node takes a layer only from its weights: the final norm reads the last layer's output
  // without being part of it. An unnamed one takes the latest among its inputs.
  const bool follows_inputs = is_unnamed(node.name());
  int layer = -1;
  for (const Tensor* source : node.sources) {
    if (source == nullptr) continue;
    if (source->name().find("blk.") != std::string_view::npos) return layer_in_name(source->name());
    if (follows_inputs) layer = std::max(layer, infer_layer(*source, depth_left - 1));
  }
  return layer;
}

// The name of the weight that the node reads, such as "blk.3.ffn_up.weight" or "output.bias". Empty
// if it reads none.
std::string_view weight_of(const Tensor& node) {
  for (const Tensor* source : node.sources) {
    const std::string_view name = source != nullptr ? source->name() : "";
    if ((name.starts_with("blk.") || name.starts_with("output") ||
         name.starts_with("token_embd")) &&
        (name.ends_with(".weight") || name.ends_with(".bias") ||
         name.find(".lora_") != std::string_view::npos)) {
      return name;
    }
  }
  return {};
}

}  // namespace

std::string_view name_without_layer(const Tensor& node, NameBuffer& buffer) {
  const std::string_view name = node.name();
  if (is_unnamed(name)) return {};
  const LayerMark mark = find_suffix(name);
  if (mark.layer < 0) return name;
  char* end = std::copy_n(name.data(), mark.begin, buffer.data());
  end = std::copy(name.data() + mark.end, name.data() + name.size(), end);
  return {buffer.data(), static_cast<std::size_t>(end - buffer.data())};
}

int layer_of(const Tensor& node, int previous_layer) {
  constexpr int kMaxDepth = 4;
  const int layer = infer_layer(node, kMaxDepth);
  // An unnamed node is never in an earlier layer than the node before it. It may seem so, because
  // its input is the residual, which has the previous layer's name.
  return is_unnamed(node.name()) && layer >= 0 ? std::max(layer, previous_layer) : layer;
}

std::string_view weight_without_layer(const Tensor& node) {
  std::string_view weight = weight_of(node);
  if (weight.starts_with("blk.")) weight.remove_prefix(weight.find('.', 4) + 1);
  return weight;
}

bool names_only_weights(std::span<const Tensor* const> nodes) {
  bool has_embedding = false;
  bool has_layer = false;
  for (const Tensor* node : nodes) {
    const std::string_view name = node->name();
    // A view inherits its source's name, as in "x (view)", so it doesn't count as a named node.
    if (!is_unnamed(name) && name.find(" (") == std::string_view::npos) return false;
    has_embedding = has_embedding || weight_of(*node).starts_with("token_embd");
    has_layer = has_layer || weight_of(*node).starts_with("blk.");
  }
  return has_embedding && has_layer;
}

NodePlace place_by_weights(std::span<const Tensor* const> nodes, int previous_layer) {
  std::string_view weight = weight_of(*nodes[0]);
  // A norm is the first node of a layer, but has no weight itself. It takes that of the
  // multiplication after it.
  if (weight.empty() && nodes.size() > 1 && nodes[1]->sources[0] == nodes[0] &&
      weight_of(*nodes[1]).ends_with("norm.weight") && nodes[0]->sources[1] == nullptr) {
    weight = weight_of(*nodes[1]);
  }
  if (weight.empty()) return {{}, previous_layer};
  const int layer = layer_in_name(weight);
  weight.remove_suffix(weight.size() - weight.rfind('.'));
  weight.remove_prefix(weight.rfind('.') + 1);
  return {weight, layer};
}

}  // namespace lmprof::probe::ggml
