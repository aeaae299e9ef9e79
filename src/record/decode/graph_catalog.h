// Remembers the graphs and ops that probes have described. A probe describes each once, and later
// refers to it by a hash and a node's index. The catalog turns those into the trace's kernels.
#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "record/decode/barriers.h"
#include "trace/writer.h"

namespace lmprof::record {

// The nodes of one graph that do work. An "index" is a node's number in the engine's graph, which
// also counts views. A "place" is its position in this list.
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

  // What ran between two stamps: nothing (a view, which gets the zero id), one node, or several
  // that the engine fused.
  trace::KernelId kernel_between(std::size_t from, std::size_t to, trace::Writer& writer) {
    if (to == from + 1) return nodes_[from].kernel;
    if (to == from) return {};
    Node& first = nodes_[from];
    if (first.last_fused_to != to) {
      first.last_fused = fused(from, to, writer);
      first.last_fused_to = static_cast<std::uint32_t>(to);
    }
    return first.last_fused;
  }

  // The trace's id for the sequence of kernels that one run went through. That is nearly always the
  // same as in the last run, which is checked first.
  trace::GraphId intern_sequence(const trace::Graph& sequence, trace::Writer& writer);

  WakeUps& wake_ups_of(std::uint32_t lane, std::uint32_t lanes) { return wake_ups_[{lanes, lane}]; }

 private:
  friend class GraphCatalog;

  struct Node {
    std::uint32_t index;
    trace::KernelId kernel;
    // The group that it last began, which spares the next run a search of `fused_`.
    std::uint32_t last_fused_to = 0;
    trace::KernelId last_fused{};
  };

  trace::KernelId fused(std::size_t from, std::size_t to, trace::Writer& writer);

  std::vector<Node> nodes_;
  std::map<std::pair<std::size_t, std::size_t>, trace::KernelId> fused_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, WakeUps> wake_ups_;
  trace::GraphId last_sequence_{};
  bool is_wanted_ = true;  // it was added or kept in this generation
};

// The graphs, by the hash that the probe gave. Pointers to them stay valid until they are
// forgotten. See abi::SessionHeader::graph_generation for generations.
class GraphCatalog {
 public:
  // Gives an empty graph to fill, or null if the hash is known already. Either way the graph is
  // kept at the end of this generation.
  DescribedGraph* add(std::uint64_t hash);
  DescribedGraph* find(std::uint64_t hash);
  static void keep(DescribedGraph& graph) { graph.is_wanted_ = true; }

  std::size_t added_in_generation() const { return added_; }
  // Forgets the graphs that were neither added nor kept in this generation. Gives the kernels of
  // the others.
  std::vector<trace::KernelId> end_generation();

 private:
  std::unordered_map<std::uint64_t, DescribedGraph> graphs_;
  std::size_t added_ = 0;
};

// The kernel of each described op, by the op's identity. A passing op is forgotten as a graph is,
// and any other is kept.
class OpCatalog {
 public:
  void add(std::uint64_t identity, trace::KernelId kernel, bool is_passing);
  // The zero id if the op is not known.
  trace::KernelId find(std::uint64_t identity) const;

  std::size_t passing_in_generation() const { return added_; }
  // Adds the kernels of the ops that remain to `kept`.
  void end_generation(std::vector<trace::KernelId>& kept);

 private:
  enum class Life : std::uint8_t { kEnding, kRenewed, kLasting };
  struct Op {
    trace::KernelId kernel{};
    Life life = Life::kEnding;
  };

  std::unordered_map<std::uint64_t, Op> ops_;
  std::size_t added_ = 0;
};

}  // namespace lmprof::record
