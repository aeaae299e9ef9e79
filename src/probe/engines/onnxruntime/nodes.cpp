// Turns the node events in ONNX Runtime's profile into op records, with their shapes and providers.
#include "probe/engines/onnxruntime/nodes.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "abi/layer_in.h"
#include "probe/markers/op_descriptions.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxruntime {
namespace {

constexpr std::string_view kProviderSuffix = "ExecutionProvider";
constexpr std::size_t kMaxInputs = 4;
constexpr std::size_t kMaxInputsOfAttention = 10;  // MultiHeadAttention's KV cache comes late

// Reads the types and shapes in a list such as [{"float":[1,576]},{"int64":[]}]. Gives their
// number.
std::size_t read_operands(std::string_view list, std::span<abi::OperandInfo> operands) {
  std::size_t count = 0;
  for (; count < operands.size() && (list.starts_with("[{\"") || list.starts_with(",{\""));
       ++count) {
    list.remove_prefix(3);
    const std::size_t end = list.find("\":[");
    if (end == std::string_view::npos) break;
    abi::OperandInfo& operand = operands[count] = {.type = intern({list.data(), end})};
    list.remove_prefix(end + 2);
    while ((list.starts_with('[') || list.starts_with(',')) && !list.starts_with("[]")) {
      list.remove_prefix(1);
      const auto size = static_cast<std::uint32_t>(take_number(list));
      // The profile lists dimensions from the outermost, and a record from the innermost. If there
      // are too many, the outermost are dropped.
      std::copy_backward(operand.dims.begin(), operand.dims.end() - 1, operand.dims.end());
      operand.dims[0] = size;
      operand.rank = std::min<std::uint32_t>(operand.rank + 1, operand.dims.size());
    }
    list.remove_prefix(std::min(list.find('}'), list.size() - 1) + 1);
  }
  return count;
}

NameId intern_unescaped(std::string_view name) {
  if (name.find('\\') == std::string_view::npos) return intern(name);
  std::array<char, 1024> plain{};
  std::size_t length = 0;
  for (; !name.empty() && length < plain.size(); name.remove_prefix(1)) {
    if (name.starts_with("\\\"") || name.starts_with("\\\\")) name.remove_prefix(1);
    plain[length++] = name[0];
  }
  return intern({plain.data(), length});
}

bool runs_on_cpu(std::string_view provider) {
  constexpr std::array<std::string_view, 6> kNames = {"CPU", "", "Xnnpack", "Dnnl", "ACL", "ArmNN"};
  return std::ranges::find(kNames, provider) != kNames.end();
}

// Remarks once if the provider only queues its nodes' work. import/traces/onnx_runtime.cpp has this
// list too, with "Js" added, which only a browser has.
void note_if_queueing(std::string_view provider) {
  static constinit std::atomic_flag noted;
  for (const std::string_view name :
       {"CUDA", "ROCM", "Tensorrt", "NvTensorRTRTX", "MIGraphX", "Dml", "WebGpu"}) {
    if (provider == name && !noted.test_and_set()) {
      remark(
          "The time of a node on a GPU's execution provider is that of queueing its work, and of "
          "any wait. The GPU's own kernels are listed beside the nodes, where lmprof sees its "
          "API.");
    }
  }
}

// What the profile leaves out, as one more input. For MatMulNBits that is its weights, such as
// q4_acc4[block size, blocks, columns] for 4 bits and accuracy level 4. For attention it is its
// mask.
abi::OperandInfo operand_for(const ModelNode& node) {
  if (node.op != ModelNode::Op::kMatMulNBits)
    return {.type = intern(node.is_causal ? "causal" : "unmasked")};
  std::array<char, 32> type{};
  if (node.accuracy_level == 0) {
    std::snprintf(type.data(), type.size(), "q%u", node.bits);
  } else {
    std::snprintf(type.data(), type.size(), "q%u_acc%u", node.bits, node.accuracy_level);
  }
  return {intern(type.data()), 3, {node.block_size, node.blocks(), node.columns}};
}

std::uint64_t describe_node(const ProfileEvent& node, Id phase, const ModelFile& model) {
  std::string_view name = node.text("name");
  name.remove_suffix(kNodeSuffix.size());
  std::string_view provider = node.text("provider");
  if (provider.ends_with(kProviderSuffix)) provider.remove_suffix(kProviderSuffix.size());
  note_if_queueing(provider);
  const std::string_view op_name = node.text("op_name");
  std::array<abi::OperandInfo, kMaxInputsOfAttention + 2> operands;
  std::size_t inputs = read_operands(
      node.from("input_type_shape"),
      {operands.data(), op_name == "MultiHeadAttention" ? kMaxInputsOfAttention : kMaxInputs});
  if (const ModelNode* known = model.find(op_name, name)) operands[inputs++] = operand_for(*known);
  const std::size_t outputs = read_operands(node.from("output_type_shape"), {&operands[inputs], 1});
  const NameId op = intern(op_name);
  return markers::describe_once({.name = name.empty() ? op : intern_unescaped(name),
                                 .op = op,
                                 .backend = intern(provider),
                                 .layer = abi::layer_in(name),
                                 .inputs = {operands.data(), inputs + outputs},
                                 .device = runs_on_cpu(provider) ? 0 : intern(provider),
                                 .ends_with_output = outputs > 0},
                                phase);
}

// The time of the nodes that ran inside `node`. If, Loop and BeamSearch run subgraphs, whose nodes
// come just before them in the list.
std::int64_t inner_us(std::span<const ProfileEvent> before, const ProfileEvent& node) {
  std::int64_t total = 0;
  std::int64_t counted_from = node.end_us + 1;
  for (auto inner = before.rbegin(); inner != before.rend() && inner->end_us > node.begin_us;
       ++inner) {
    if (inner->thread != node.thread || inner->begin_us < node.begin_us ||
        inner->begin_us >= counted_from)
      continue;
    total += inner->end_us - inner->begin_us;
    counted_from = inner->begin_us;
  }
  return total;
}

// Whether the node is part of this run, when several overlap. A node on the thread of another run
// belongs to that one. A node on any other thread ran in a parallel executor, and goes to the
// earliest run that spans it.
bool belongs_to(const ProfileEvent& node, const ProfileEvent& run, const ProfileFile& file) {
  if (node.begin_us < run.begin_us || node.thread == run.thread)
    return node.begin_us >= run.begin_us;
  return std::ranges::none_of(file.runs(), [&](const ProfileEvent& other) {
    const bool is_earlier = other.begin_us < run.begin_us && other.end_us >= node.end_us;
    return other.thread == node.thread || is_earlier;
  });
}

}  // namespace

void write_nodes(const ProfileFile& file, const ProfileEvent& run, const ProfileClock& clock,
                 Id phase, const ModelFile& model) {
  const std::span<const ProfileEvent> nodes = file.nodes();
  bool is_first = true;
  // Starts and durations are both cut to whole microseconds.
  for (auto node = std::ranges::lower_bound(nodes, run.begin_us, {}, &ProfileEvent::end_us);
       node != nodes.end() && node->end_us <= run.end_us + 1; ++node) {
    const std::uint64_t identity =
        belongs_to(*node, run, file) ? describe_node(*node, phase, model) : 0;
    if (identity == 0) continue;
    const double inner = static_cast<double>(inner_us({nodes.begin(), node}, *node));
    const abi::OpRecord op{clock.at(node->begin_us), static_cast<Ticks>(inner * clock.ticks_per_us),
                           identity, phase};
    const std::int64_t end_us =
        std::exchange(is_first, false) ? end_without_backlog(*node) : node->end_us;
    emit(abi::Priority::kKernel, now(), abi::LateOpRecord{op, clock.at(end_us)});
  }
}

}  // namespace lmprof::probe::onnxruntime
