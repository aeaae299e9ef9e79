#include "probe/engines/ggml/node_names.h"

#include <gtest/gtest.h>

namespace lmprof::probe::ggml {
namespace {

Tensor named(std::string_view name, const Tensor* first = nullptr, const Tensor* second = nullptr) {
  Tensor tensor{};
  name.copy(tensor.name_buffer.data(), tensor.name_buffer.size());
  tensor.sources = {first, second};
  return tensor;
}

TEST(NodeNames, TheLayerLeavesTheName) {
  struct Case {
    std::string_view full;
    std::string_view name;
    int layer;
  };
  for (const Case& item : {Case{"ffn_up-12", "ffn_up", 12},
                           {"Kcur-3 (view) (permuted)", "Kcur (view) (permuted)", 3},
                           {"cache_k_l7 (view)", "cache_k (view)", 7},
                           {"result_output", "result_output", -1},
                           {"conv1", "conv1", -1},
                           {"id-123456789012", "id-123456789012", -1},
                           {"node_23", "", -1}}) {
    NameBuffer buffer;
    const Tensor node = named(item.full);
    EXPECT_EQ(name_without_layer(node, buffer), item.name);
    EXPECT_EQ(layer_of(node), item.layer) << item.full;
  }
}

TEST(NodeNames, ANameThatFillsItsBufferIsRead) {
  const std::string name = std::string(62, 'x') + "-4";
  EXPECT_EQ(layer_of(named(name)), 4);
}

TEST(NodeNames, OnlyUnnamedNodesTakeTheLayerOfTheirInputs) {
  const Tensor previous = named("l_out-4");
  const Tensor current = named("attn_out-5");
  const Tensor view = named(" (view)", &current);
  const Tensor weight = named("blk.9.attn_q.weight");
  EXPECT_EQ(layer_of(named("node_1", &previous, &view)), 5);
  EXPECT_EQ(layer_of(named("norm", &previous)), -1);
  EXPECT_EQ(layer_of(named("q", &weight, &previous)), 9);
}

}  // namespace
}  // namespace lmprof::probe::ggml
