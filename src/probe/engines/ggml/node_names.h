// Reads a node's layer out of llama.cpp's naming habits, or out of GGUF's names for weights.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "probe/engines/ggml/tensor.h"

namespace lmprof::probe::ggml {

using NameBuffer = decltype(Tensor::name_buffer);

// The name without its layer, so that layers can be added up: "ffn_up" for "ffn_up-3".
std::string_view name_without_layer(const Tensor& node, NameBuffer& buffer);

// -1 for a node outside the layers, or where it can't be told.
// `previous_layer` is that of the node that runs before it.
int layer_of(const Tensor& node, int previous_layer = -1);

// Whether this is a whole model in which only the weights have names, as in ollama's Go engine.
bool names_only_weights(std::span<const Tensor* const> nodes);

struct NodePlace {
  std::string_view name;  // such as "ffn_up"; empty for a node without a weight
  int layer;
};

// For such a graph, of the first of `nodes`, which are those that remain to run.
NodePlace place_by_weights(std::span<const Tensor* const> nodes, int previous_layer);

}  // namespace lmprof::probe::ggml
