// Reads the layer out of the name of an ONNX node. The probe and the importer of ONNX Runtime's
// profiles both use this, so a recording and an imported profile show the same layers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace lmprof::abi {

// Exporters name a node by its module's path: "/model/layers.3/mlp/MatMul" is in layer 3. So is
// "/model/layers.3_1/mlp/MatMul", with a suffix that keeps names apart. -1 if no layer is named.
constexpr std::int32_t layer_in(std::string_view node) {
  constexpr std::size_t kMaxDigits = 4;
  for (const std::string_view word : {"/layers.", "/layer.", "/blocks.", "/h."}) {
    const std::size_t found = node.find(word);
    if (found == std::string_view::npos) continue;
    node.remove_prefix(found + word.size());
    std::int32_t layer = 0;
    std::size_t digits = 0;
    for (; digits < node.size() && node[digits] >= '0' && node[digits] <= '9'; ++digits) {
      if (digits == kMaxDigits) return -1;
      layer = layer * 10 + (node[digits] - '0');
    }
    return digits > 0 ? layer : -1;
  }
  return -1;
}

}  // namespace lmprof::abi
