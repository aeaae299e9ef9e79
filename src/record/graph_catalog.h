// The graphs and ops that probes have described, as the trace's kernels.
#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "trace/writer.h"

namespace lmprof::record {

class DescribedGraph {
 public:
  void add_node(std::uint32_t index, trace::KernelId kernel) { nodes_.push_back({index, kernel}); }

  // The place of the first node at or after `index`, searching on from the place `from`.
  std::size_t place_of(std::uint32_t index, std::size_t from) const {
    while (from < nodes_.size() && nodes_[from].index < index) ++from;
    return from;
  }
  // Whether the node with this index is the one at `place`, and so does work.
  bool is_at(std::uint32_t index, std::size_t place) const {
    return place < nodes_.size() && nodes_[place].index == index;
  }
  std::size_t size() const { return nodes_.size(); }

  // What ran between two stamps: nothing (a view), one node, or several that the engine fused.
  trace::KernelId kernel_between(std::size_t from, std::size_t to, trace::Writer& writer) {
    if (to == from + 1) return nodes_[from].kernel;
    return to == from ? trace::KernelId{} : fused(from, to, writer);
  }

  // A run nearly always takes the same course as the last.
  trace::GraphId intern_course(const trace::Graph& course, trace::Writer& writer);

 private:
  friend class GraphCatalog;

  struct Node {
    std::uint32_t index;
    trace::KernelId kernel;
  };

  trace::KernelId fused(std::size_t from, std::size_t to, trace::Writer& writer);

  std::vector<Node> nodes_;
  std::map<std::pair<std::size_t, std::size_t>, trace::KernelId> fused_;
  trace::GraphId last_course_{};
  bool is_wanted_ = true;  // in this generation
};

// By the hash that the probe gave. Entries never move.
class GraphCatalog {
 public:
  // An empty graph to fill, or null if it is known. Either way it outlasts this generation.
  DescribedGraph* add(std::uint64_t hash);
  DescribedGraph* find(std::uint64_t hash);
  static void keep(DescribedGraph& graph) { graph.is_wanted_ = true; }

  std::size_t added_in_generation() const { return added_; }
  // Forgets the graphs that were neither added nor kept in it, and gives the others' kernels.
  std::vector<trace::KernelId> end_generation();

 private:
  std::unordered_map<std::uint64_t, DescribedGraph> graphs_;
  std::size_t added_ = 0;
};

using OpCatalog = std::unordered_map<std::uint64_t, trace::KernelId>;

}  // namespace lmprof::record
