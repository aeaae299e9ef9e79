// Keeps the graphs that probes have described, and makes one kernel of nodes that were fused.
#include "record/decode/graph_catalog.h"

#include <algorithm>

namespace lmprof::record {

trace::KernelId DescribedGraph::fused(std::size_t from, std::size_t to, trace::Writer& writer) {
  trace::KernelId& id = fused_[{from, to}];
  if (id != trace::KernelId{}) return id;
  const trace::WrittenDefinitions& defined = writer.definitions();
  const trace::Kernel& first = defined[nodes_[from].kernel];
  const trace::Kernel& last = defined[nodes_[to - 1].kernel];

  constexpr std::size_t kMaxNamed = 6;
  std::string ops = defined[first.op];
  std::string names = defined[first.name];
  trace::Kernel group = first;
  for (std::size_t place = from + 1; place < to; ++place) {
    const trace::Kernel& next = defined[nodes_[place].kernel];
    if (next.layer != group.layer) group.layer = -1;
    if (place - from > kMaxNamed) continue;
    ops += place - from == kMaxNamed ? "+..." : "+" + defined[next.op];
    names += place - from == kMaxNamed ? "+..." : "+" + defined[next.name];
  }
  // If the second of two ops only finishes the first one's result, as a MUL does after a RMS_NORM,
  // the fused kernel takes the second one's name.
  const bool is_pair = to == from + 2 && first.op != last.op && first.output == last.output;
  group.name = is_pair ? last.name : writer.intern(names);
  if (is_pair) group.layer = last.layer;
  group.op = writer.intern(ops);
  group.output = last.output;
  group.step = {};
  id = writer.intern(group);
  return id;
}

trace::GraphId DescribedGraph::intern_sequence(const trace::Graph& sequence,
                                               trace::Writer& writer) {
  if (writer.definitions()[last_sequence_] != sequence) last_sequence_ = writer.intern(sequence);
  return last_sequence_;
}

DescribedGraph* GraphCatalog::add(std::uint64_t hash) {
  const auto [entry, is_new] = graphs_.try_emplace(hash);
  keep(entry->second);
  if (!is_new) return nullptr;
  ++added_;
  return &entry->second;
}

DescribedGraph* GraphCatalog::find(std::uint64_t hash) {
  const auto found = graphs_.find(hash);
  return found != graphs_.end() ? &found->second : nullptr;
}

std::vector<trace::KernelId> GraphCatalog::end_generation() {
  added_ = 0;
  std::erase_if(graphs_, [](const auto& entry) { return !entry.second.is_wanted_; });
  std::vector<trace::KernelId> kernels;
  for (auto& [hash, graph] : graphs_) {
    graph.is_wanted_ = false;
    for (const DescribedGraph::Node& node : graph.nodes_) kernels.push_back(node.kernel);
    for (const auto& [places, kernel] : graph.fused_) kernels.push_back(kernel);
  }
  return kernels;
}

void OpCatalog::add(std::uint64_t identity, trace::KernelId kernel, bool is_passing) {
  const auto [entry, is_new] = ops_.try_emplace(identity);
  if (is_new && is_passing) ++added_;
  entry->second = {kernel,
                   std::max(entry->second.life, is_passing ? Life::kRenewed : Life::kLasting)};
}

trace::KernelId OpCatalog::find(std::uint64_t identity) const {
  const auto found = ops_.find(identity);
  return found != ops_.end() ? found->second.kernel : trace::KernelId{};
}

void OpCatalog::end_generation(std::vector<trace::KernelId>& kept) {
  added_ = 0;
  std::erase_if(ops_, [](const auto& entry) { return entry.second.life == Life::kEnding; });
  for (auto& [identity, op] : ops_) {
    if (op.life == Life::kRenewed) op.life = Life::kEnding;
    kept.push_back(op.kernel);
  }
}

}  // namespace lmprof::record
