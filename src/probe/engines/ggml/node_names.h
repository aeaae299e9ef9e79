// Reads a node's layer out of llama.cpp's naming habits.
#pragma once

#include <array>
#include <string_view>

#include "probe/engines/ggml/tensor.h"

namespace lmprof::probe::ggml {

using NameBuffer = decltype(Tensor::name_buffer);

// The name without its layer, so that layers can be added up: "ffn_up" for "ffn_up-3".
std::string_view name_without_layer(const Tensor& node, NameBuffer& buffer);

// -1 for a node outside the layers, or where it can't be told.
// `previous_layer` is that of the node that runs before it.
int layer_of(const Tensor& node, int previous_layer = -1);

}  // namespace lmprof::probe::ggml
