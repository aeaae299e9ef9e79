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
int layer_of(const Tensor& node);

}  // namespace lmprof::probe::ggml
