// Reads a node's op, module and shapes from the interpreter. It is done once for each node.
#include "probe/engines/litert/nodes.h"

#include <algorithm>
#include <array>

#include "probe/engines/litert/op_names.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::litert {
namespace {

// Takes the text before the separator off `text`, and the separator too.
std::string_view take_until(std::string_view& text, char separator) {
  const std::size_t length = std::min(text.find(separator), text.size());
  const std::string_view taken(text.data(), length);
  text.remove_prefix(std::min(length + 1, text.size()));
  return taken;
}

// -1 unless the text is a small number.
std::int32_t number_in(std::string_view text) {
  if (text.empty() || text.size() > 4 || text.find_first_not_of("0123456789") != text.npos)
    return -1;
  std::int32_t number = 0;
  for (const char digit : text) number = 10 * number + (digit - '0');
  return number;
}

// litert-torch names a tensor by the modules around the op that makes it, each as its class and its
// attribute: "a.Exported/b.LlamaModel_model/b.LlamaDecoderLayer_3/b.LlamaMLP_mlp;2". That becomes
// "layers.3.mlp". The names of ops that were fused into it come behind the semicolon.
void read_module(std::string_view name, KnownOp& op) {
  std::string_view path = take_until(name, ';');
  take_until(path, '/');
  std::array<char, 256> text{};
  std::size_t length = 0;
  const auto append = [&](std::string_view piece) {
    if (length > 0 && length < text.size()) text[length++] = '.';
    for (const char letter : piece) {
      if (length < text.size()) text[length++] = letter;
    }
  };
  while (!path.empty()) {
    std::string_view attribute = take_until(path, '/');
    if (attribute.find('.') == attribute.npos) continue;
    attribute.remove_prefix(attribute.rfind('.') + 1);
    take_until(attribute, '_');
    if (attribute.empty() || attribute == "model" || attribute == "module") continue;
    if (op.layer < 0 && number_in(attribute) >= 0) {
      op.layer = number_in(attribute);
      append("layers");
    }
    append(attribute);
  }
  if (length > 0) op.module = intern({text.data(), length});
}

// A graph's outputs have the names of its signature in place of their modules'.
void name_node(const Context& graph, const Node& node, KnownOp& op) {
  const Tensor* output = graph.tensor_at(node.outputs, 0);
  std::string_view name = output != nullptr ? output->name() : "";
  if (name == "logits") {
    op.module = intern("lm_head");
  } else if (name.starts_with("kv_")) {
    op.module = intern(name);
    name.remove_prefix(name.rfind('_') + 1);
    op.layer = number_in(name);
  } else {
    read_module(name, op);
    // A graph that holds only the embeddings has no modules in it.
    if (op.module == 0 && op_of(registration_of(node)) == "EMBEDDING_LOOKUP")
      op.module = intern("embed_tokens");
  }
}

abi::OperandInfo operand_for(const Tensor& tensor) {
  abi::OperandInfo operand{.type = intern(type_of(tensor))};
  const std::span dims = items_of(tensor.dims);
  for (auto length = dims.rbegin(); length != dims.rend() && operand.rank < operand.dims.size();
       ++length)
    operand.dims[operand.rank++] = static_cast<std::uint32_t>(*length);
  if (tensor.quantisation == Tensor::kBlockwise && tensor.blocks != nullptr &&
      tensor.blocks->size > 0 && operand.rank == 2) {
    const auto block = static_cast<std::uint32_t>(tensor.blocks->size);
    operand = {operand.type, 3, {block, operand.dims[0] / block, operand.dims[1]}};
  }
  return operand;
}

}  // namespace

std::string_view op_of(const Registration& registration) {
  if (registration.code == Registration::kCustom || registration.code == Registration::kDelegate) {
    if (registration.custom_name != nullptr) return registration.custom_name;
    if (registration.plugin != nullptr && registration.plugin->name != nullptr)
      return registration.plugin->name;
  }
  std::string_view names = kOpNames;
  for (std::int32_t code = 0; code < registration.code && !names.empty(); ++code)
    take_until(names, ' ');
  return names.empty() ? "UNKNOWN_OP" : take_until(names, ' ');
}

std::string_view type_of(const Tensor& tensor) {
  constexpr std::array<std::string_view, 22> kNames = {
      "",       "f32",    "int32", "uint8", "int64", "string", "bool",     "int16",
      "c64",    "int8",   "f16",   "f64",   "c128",  "uint64", "resource", "variant",
      "uint32", "uint16", "int4",  "bf16",  "int2",  "uint4"};
  const auto type = static_cast<std::size_t>(tensor.type);
  return type < kNames.size() ? kNames[type] : "";
}

void describe_node(const Context& graph, const Node& node, KnownOp& op) {
  name_node(graph, node, op);
  const Tensor* first = graph.tensor_at(node.inputs, 0);
  const Tensor* second = graph.tensor_at(node.inputs, 1);
  const Tensor* output = graph.tensor_at(node.outputs, 0);
  if (first == nullptr || output == nullptr) return;
  // Such a constant is a shape or an axis.
  if (second != nullptr && second->type == Tensor::kInt32 && second->allocation == Tensor::kInFile)
    second = nullptr;
  for (const Tensor* tensor : {first, second, output}) {
    if (tensor == nullptr) continue;
    // The description would not hold for the next run.
    if (tensor->changes_shape()) return void(op.operand_count = 0);
    op.operands[op.operand_count++] = operand_for(*tensor);
  }
}

void write_op(const KnownOp& op, const KnownNode& in, const OpRun& run) {
  charge_step(op_costs::kEngineOp);
  const std::uint64_t identity =
      markers::describe_once({.name = op.module != 0 ? op.module : op.op,
                              .op = op.op,
                              .backend = in.backend,
                              .layer = op.layer,
                              .inputs = {op.operands.data(), op.operand_count},
                              .device = in.device,
                              .ends_with_output = true},
                             run.phase);
  if (identity == 0) return;
  emit(abi::Priority::kKernel, now(),
       abi::LateOpRecord{{run.begin, run.inner, identity, run.phase}, run.end});
}

}  // namespace lmprof::probe::litert
