// Hashes a ggml graph, and writes its nodes' names, ops, layers and shapes to the ring when the
// recorder doesn't have them yet.
#include "probe/engines/ggml/description.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>

#include "probe/engines/ggml/experts.h"
#include "probe/engines/ggml/node_names.h"
#include "probe/runtime/hash.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {
namespace {

constexpr std::size_t kDescribedInputs = std::tuple_size_v<decltype(abi::NodeInfo::inputs)>;

std::atomic<std::uint32_t> allocations = 1;
// The graphs that have been described, by their hash. If two share an entry, one is merely
// described again.
struct DescribedEntry {
  std::atomic<std::uint64_t> key;
  std::atomic<std::uint32_t> runs;
};
std::array<DescribedEntry, 8192> described;
constinit StaticName embedding_step{"embedding"};

std::uint64_t hash_shape(const Tensor& tensor) {
  const auto dim = [&](std::size_t axis) { return static_cast<std::uint64_t>(tensor.dims[axis]); };
  return mix(
      dim(0) | dim(1) << 32,
      (dim(2) | dim(3) << 28 | static_cast<std::uint64_t>(tensor.type) << 56) * 0xff51afd7ed558ccd);
}

std::uint64_t hash_node(const Tensor& node) {
  std::uint64_t hash = hash_shape(node);
  for (const std::uint64_t word : std::bit_cast<std::array<std::uint64_t, 8>>(node.name_buffer)) {
    if (word == 0) break;
    hash = mix(hash, word);
  }
  for (std::size_t input = 0; input < kDescribedInputs && node.sources[input] != nullptr; ++input) {
    hash = mix(hash, hash_shape(*node.sources[input]));
  }
  return hash;
}

abi::TensorInfo describe_tensor(const Library& library, const Tensor& tensor) {
  abi::TensorInfo info{.type = intern(library.type_name(tensor))};
  for (std::size_t axis = 0; axis < info.dims.size(); ++axis) {
    info.dims[axis] = static_cast<std::uint32_t>(
        std::min<std::int64_t>(tensor.dims[axis], std::numeric_limits<std::uint32_t>::max()));
  }
  return info;
}

abi::NodeInfo describe_node(const Library& library, const Tensor& node, std::uint32_t index,
                            const NodePlace& place) {
  const std::string_view op = library.op_name(node);
  abi::NodeInfo info{.index = index,
                     .name = intern(place.name.empty() ? op : place.name),
                     .op = intern(op),
                     .weight = intern(weight_without_layer(node)),
                     .layer = place.layer,
                     .output = describe_tensor(library, node)};
  if (op == "MUL_MAT_ID") experts_op.store(node.op, std::memory_order_relaxed);
  if (op == "GET_ROWS" && node.sources[0]->name().find("token_embd") != std::string_view::npos) {
    info.step = embedding_step.id();
  }
  for (std::size_t input = 0; input < kDescribedInputs && node.sources[input] != nullptr; ++input) {
    info.inputs[input] = describe_tensor(library, *node.sources[input]);
  }
  return info;
}

}  // namespace

GraphIdentity identify(Library& library, Nodes nodes, NameId backend) {
  GraphIdentity identity{.hash = backend};
  for (std::uint32_t index = 0; index < nodes.size(); ++index) {
    const Tensor& node = *nodes[index];
    if (!library.does_work(node)) continue;
    if (identity.kernels++ == 0) identity.first_kernel = index;
    identity.last_kernel = index;
    // Unary ops share one number, so the address of the op's name stands for the op.
    const auto op = reinterpret_cast<std::uintptr_t>(library.op_name(node));
    identity.hash = mix(identity.hash, hash_node(node) + op + (std::uint64_t{index} << 44));
  }
  return identity;
}

std::uint64_t in_this_generation(const GraphIdentity& identity) {
  return mix(identity.hash, session().graph_generation.load(std::memory_order_relaxed));
}

bool describe_once(Library& library, Nodes nodes, NameId backend, const GraphIdentity& identity) {
  DescribedEntry& entry = described[identity.hash % described.size()];
  const std::uint64_t key = in_this_generation(identity);
  if (entry.key.load(std::memory_order_acquire) == key) return true;

  const abi::GraphRecord record{.graph = identity.hash, .backend = backend};
  const std::size_t bytes = sizeof(record) + identity.kernels * sizeof(abi::NodeInfo);
  abi::RingWriter* ring = thread_ring();
  if (ring == nullptr || !ring->open(abi::Priority::kDescription, record.kKind, now(), bytes)) {
    return false;
  }
  ring->append_struct(record);
  // The record's size is fixed already. So exactly that many nodes are written, padded if a cached
  // identity no longer fits the graph.
  std::uint32_t written = 0;
  int layer = -1;
  const bool goes_by_weights = names_only_weights(nodes);
  for (std::uint32_t index = 0; index < nodes.size() && written < identity.kernels; ++index) {
    if (!library.does_work(*nodes[index])) continue;
    const Tensor& node = *nodes[index];
    NameBuffer buffer;
    const NodePlace place =
        goes_by_weights ? place_by_weights(nodes.subspan(index), layer)
                        : NodePlace{name_without_layer(node, buffer), layer_of(node, layer)};
    layer = place.layer;
    ring->append_struct(describe_node(library, node, index, place));
    ++written;
  }
  for (; written < identity.kernels; ++written) {
    ring->append_struct(abi::NodeInfo{.index = abi::kMaxNodes});
  }
  ring->commit();
  entry.runs.store(0, std::memory_order_relaxed);
  entry.key.store(key, std::memory_order_release);
  return true;
}

std::uint32_t count_run(const GraphIdentity& identity) {
  return described[identity.hash % described.size()].runs.fetch_add(1, std::memory_order_relaxed);
}

void IdentityCache::forget_all() { allocations.fetch_add(1, std::memory_order_relaxed); }

GraphIdentity IdentityCache::identify(Library& library, Nodes nodes, NameId backend) {
  const std::uint32_t current = allocations.load(std::memory_order_relaxed);
  Entry& entry = entries_[mix(0, reinterpret_cast<std::uintptr_t>(nodes.data())) % entries_.size()];
  if (entry.nodes != nodes.data() || entry.node_count != nodes.size() ||
      entry.allocations != current) {
    entry = {nodes.data(), static_cast<std::uint32_t>(nodes.size()), current,
             ggml::identify(library, nodes, backend)};
  }
  return entry.identity;
}

}  // namespace lmprof::probe::ggml
