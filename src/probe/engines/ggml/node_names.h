// Works out a ggml node's layer and its name without the layer. It goes by the names that llama.cpp
// gives to nodes, such as "ffn_up-3", or else by GGUF's names for weights, such as
// "blk.3.ffn_up.weight".
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "probe/engines/ggml/tensor.h"

namespace lmprof::probe::ggml {

using NameBuffer = decltype(Tensor::name_buffer);

// The name without its layer, so that layers can be added up: "ffn_up" for "ffn_up-3".
std::string_view name_without_layer(const Tensor& node, NameBuffer& buffer);

// The node's layer, or -1 if it is outside the layers or its layer can't be told. `previous_layer`
// is the layer of the node that runs before it.
int layer_of(const Tensor& node, int previous_layer = -1);

// The weight that the node reads, without its layer, such as "ffn_up.weight". Empty if none.
std::string_view weight_without_layer(const Tensor& node);

// Whether this is a whole model in which only the weights have names, as in ollama's Go engine.
bool names_only_weights(std::span<const Tensor* const> nodes);

struct NodePlace {
  std::string_view name;  // such as "ffn_up"; empty for a node without a weight
  int layer;
};

// For a graph that names only its weights: the name and layer of nodes[0]. `nodes` are those that
// remain to run.
NodePlace place_by_weights(std::span<const Tensor* const> nodes, int previous_layer);

}  // namespace lmprof::probe::ggml
