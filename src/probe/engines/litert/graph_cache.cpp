// Two hash tables and a list, in one mapping of which only the pages in use cost memory.
#include "probe/engines/litert/graph_cache.h"

#include "probe/runtime/hash.h"
#include "probe/runtime/own_memory.h"

namespace lmprof::probe::litert {

struct GraphCache::Tables {
  std::array<KnownGraph, 1 << 10> graphs;
  std::array<KnownNode, 1 << 15> nodes;
  std::array<KnownOp, 1 << 17> ops;
};

GraphCache::Tables* GraphCache::tables() {
  if (tables_ == nullptr) tables_ = static_cast<Tables*>(map_own_memory(sizeof(Tables)));
  return tables_;
}

KnownGraph* GraphCache::entry_for(const Context& graph) {
  if (tables() == nullptr) return nullptr;
  auto& graphs = tables_->graphs;
  const std::uint64_t start = mix(0, reinterpret_cast<std::uintptr_t>(&graph));
  for (std::size_t tried = 0; tried < graphs.size(); ++tried) {
    KnownGraph& entry = graphs[(start + tried) % graphs.size()];
    if (entry.context == nullptr) entry.context = &graph;
    if (entry.context == &graph) return &entry;
  }
  return nullptr;
}

KnownNode* GraphCache::entry_for(const Node& node) {
  if (tables() == nullptr) return nullptr;
  auto& nodes = tables_->nodes;
  for (std::uint64_t place = mix(0, reinterpret_cast<std::uintptr_t>(&node));; ++place) {
    KnownNode& entry = nodes[place % nodes.size()];
    if (entry.node != nullptr && entry.node != &node) continue;
    if (entry.node == nullptr && ++node_count_ > nodes.size() / 2) return nullptr;
    if (entry.node == nullptr || entry.outputs != node.outputs) entry = {&node, node.outputs};
    return &entry;
  }
}

KnownOp* GraphCache::add_op() {
  if (tables() == nullptr || op_count_ == tables_->ops.size()) return nullptr;
  return &(tables_->ops[op_count_++] = {.layer = -1});
}

void GraphCache::drop_if_stale() {
  if (__atomic_load_n(&is_stale_, __ATOMIC_RELAXED)) release();
}

void GraphCache::release() {
  if (tables_ != nullptr) unmap_own_memory(tables_, sizeof(Tables));
  *this = {};
}

}  // namespace lmprof::probe::litert
