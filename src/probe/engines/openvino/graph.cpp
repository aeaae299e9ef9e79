// Reads a graph's shapes and edges from the runtime model, and its ops and their implementations
// from the request's profile, which lists them even while the profiler is off.
#include "probe/engines/openvino/graph.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "probe/runtime/hash.h"

namespace lmprof::probe::openvino {
namespace {

// How an ov::ProfilingInfo starts. Later releases have added fields behind these.
struct Profiled {
  std::array<std::int64_t, 3> status_and_times;
  String name;
  String implementation;
  String op;
};

// The size of a list's entries, as the one at which each has its three strings. 0 if none fits.
std::size_t entry_bytes_in(std::span<const std::byte> list) {
  for (std::size_t bytes = sizeof(Profiled); bytes <= 2 * sizeof(Profiled); bytes += 8) {
    bool fits = list.size() % bytes == 0;
    for (std::size_t place = 0; fits && place < list.size(); place += bytes) {
      const auto& entry = reinterpret_cast<const Profiled&>(list[place]);
      fits = entry.name.is_valid() && entry.implementation.is_valid() && entry.op.is_valid();
    }
    if (fits) return bytes;
  }
  return 0;
}

// HETERO puts "subgraph0: " before the names in its profile.
const char* without_subgraph(const char* name) {
  const char* colon =
      std::string_view(name).starts_with("subgraph") ? std::strstr(name, ": ") : nullptr;
  return colon != nullptr ? colon + 2 : name;
}

NameId with_remark(const char* name, const char* remark) {
  std::array<char, 512> text{};
  std::snprintf(text.data(), text.size(), "%s (%s)", name, remark);
  return intern(text.data());
}

Node::Kind kind_of(std::string_view op) {
  using enum Node::Kind;
  if (op.starts_with("FullyConnected") || op == "QKVProjection" || op == "LLMMLP")
    return kProjection;
  if (op.starts_with("PagedAttention") || op.starts_with("ScaledDotProductAttention"))
    return kAttention;
  if (op == "RMS" || op == "MVN") return kNorm;
  if (op.starts_with("ReadValue") || op == "Assign") return kState;
  if (op == "Gather" || op == "GatherCompressed") return kLookUp;
  return op == "ShapeOf" ? kShape : op == "MatMul" ? kProduct : kOther;
}

// From a shape such as "[?,1..,576]". One of unknown or too high a rank is a single dynamic axis.
abi::OperandInfo operand_of(const void* type, const void* shape) {
  abi::OperandInfo operand{.type = intern(runtime.type_name(type).text)};
  const Owned<String> text = runtime.shape_as_text(shape);
  for (const char* next = text.text; (*next == '[' || *next == ',') && next[1] != ']';) {
    if (operand.rank == operand.dims.size()) return {operand.type, 1, {kDynamic}};
    char* end = nullptr;
    const auto length = static_cast<std::uint32_t>(std::strtoul(++next, &end, 10));
    std::copy_backward(operand.dims.begin(), operand.dims.end() - 1, operand.dims.end());
    operand.dims[0] = end != next && (*end == ',' || *end == ']') ? length : kDynamic;
    ++operand.rank;
    while (*next != '\0' && *next != ',' && *next != ']') ++next;
  }
  return operand;
}

// 0 for a dynamic shape.
std::uint64_t elements_of(const abi::OperandInfo& operand) {
  std::uint64_t elements = 1;
  for (const std::uint32_t length : std::span(operand.dims).first(operand.rank))
    elements *= length != kDynamic ? length : 0;
  return elements;
}

}  // namespace

std::uint32_t& Graph::entry_for(std::string_view name) const {
  for (std::uint64_t place = hash_text(name);; ++place) {
    std::uint32_t& entry = by_name_[place % (2 * count_)];
    if (entry == 0 || text_of(nodes_[entry - 1].name) == name) return entry;
  }
}

const Node* Graph::find(std::string_view name) const {
  const std::uint32_t entry = count_ > 0 ? entry_for(name) : 0;
  return entry != 0 ? &nodes_[entry - 1] : nullptr;
}

bool Graph::read_nodes(const CompiledModel& model) {
  const Owned<SharedPointer> graph = runtime.graph_of(&model);
  const Owned<Vector<SharedPointer>> listed = runtime.nodes_in_order(graph.object);
  count_ = listed.items().size();
  nodes_ = static_cast<Node*>(std::calloc(count_ + 1, sizeof(Node)));
  by_name_ = static_cast<std::uint32_t*>(std::calloc(2 * count_ + 1, sizeof(std::uint32_t)));
  if (nodes_ == nullptr || by_name_ == nullptr) return false;
  for (std::uint32_t place = 0; place < count_; ++place) {
    const void* source = listed.items()[place].object;
    Node& node = nodes_[place];
    node.name = node.label = intern(runtime.name_of(source).text);
    const std::size_t inputs = runtime.input_count(source);
    for (std::size_t input = 0; input < inputs && node.inputs < Node::kMaxInputs; ++input) {
      const abi::OperandInfo operand =
          operand_of(runtime.input_type(source, input), runtime.input_shape(source, input));
      const std::uint32_t producer =
          entry_for(runtime.name_of(runtime.producer(source, input)).text);
      // An optional input that is absent, such as a bias, has this type.
      if (producer == 0 || text_of(operand.type) == "dynamic") continue;
      node.producers[node.inputs] = producer - 1;
      node.operands[node.inputs++] = operand;
    }
    entry_for(text_of(node.name)) = place + 1;
    if (runtime.output_count(source) == 0) continue;
    const void* type = runtime.output_type(source, 0);
    node.output = operand_of(type, runtime.output_shape(source, 0));
    if (inputs > 0 || elements_of(node.output) == 0) continue;
    node.kind = Node::Kind::kConstant;
    constant_bytes_ += elements_of(node.output) * runtime.bits_of(type) / 8;
  }
  return true;
}

bool Graph::read_profile(Request& request) {
  const Owned<Vector<std::byte>> list = runtime.profile_of(&request);
  const std::size_t bytes = entry_bytes_in(list.items());
  // Backwards, since a node comes before those that were fused into it, which may have its name.
  for (std::size_t end = bytes != 0 ? list.items().size() : 0; end > 0; end -= bytes) {
    const auto& entry = reinterpret_cast<const Profiled&>(list.items()[end - bytes]);
    const char* name = without_subgraph(entry.name.text);
    if (const std::uint32_t found = entry_for(name)) {
      Node& node = nodes_[found - 1];
      const std::string_view implementation = entry.implementation.text;
      const bool is_stated =
          !implementation.starts_with("undef") && !implementation.starts_with("unknown");
      node.label = is_stated ? with_remark(name, entry.implementation.text) : node.name;
      if (const NameId op = intern(entry.op.text); std::exchange(node.op, op) != op) {
        node.preparation_label = with_remark(name, "prepare");
        node.preparation_op = with_remark(entry.op.text, "prepare");
      }
      if (node.kind != Node::Kind::kConstant) node.kind = kind_of(entry.op.text);
    }
    for (const String* text : {&entry.name, &entry.implementation, &entry.op}) text->release();
  }
  return bytes != 0;
}

void Graph::read(Request& request, const CompiledModel& model, bool is_paged) {
  bool is_read = false;
  succeeds([&] { is_read = read_nodes(model) && count_ > 0 && read_profile(request); });
  if (!is_read) return free();
  place_nodes({nodes_, count_}, is_paged);
}

void Graph::read_implementations(Request& request) {
  if (count_ > 0) succeeds([&] { read_profile(request); });
}

void Graph::free() {
  std::free(nodes_);
  std::free(by_name_);
  *this = {};
}

}  // namespace lmprof::probe::openvino
