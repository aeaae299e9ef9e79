// Describes a graph's nodes (names, ops, layers and shapes) to the recorder. Each distinct graph is
// described once in each generation (see graph_generation in abi/session.h), and its runs then
// refer to it by a hash.
#pragma once

#include <array>
#include <cstdint>

#include "probe/engines/ggml/library.h"
#include "probe/runtime/names.h"

namespace lmprof::probe::ggml {

struct GraphIdentity {
  std::uint64_t hash;
  std::uint32_t kernels;       // how many nodes do work; views and empty tensors don't
  std::uint32_t first_kernel;  // the index of the first such node
  std::uint32_t last_kernel;
};

GraphIdentity identify(Library& library, Nodes nodes, NameId backend);

// Combines the graph's hash with the generation. So it changes when the graph must be described
// again.
std::uint64_t in_this_generation(const GraphIdentity& identity);

// False if the ring had no room for the description.
bool describe_once(Library& library, Nodes nodes, NameId backend, const GraphIdentity& identity);

// Counts a run of a described graph. Gives the number of its runs before, since it was described.
std::uint32_t count_run(const GraphIdentity& identity);

// Remembers graphs' identities, since computing one reads every node from a cold cache. The
// scheduler reuses a graph for many tokens, and allocates it again whenever it changes. So an
// identity holds until the next allocation.
class IdentityCache {
 public:
  static void forget_all();
  GraphIdentity identify(Library& library, Nodes nodes, NameId backend);

 private:
  struct Entry {
    const void* nodes;
    std::uint32_t node_count;
    std::uint32_t allocations;
    GraphIdentity identity;
  };
  std::array<Entry, 512> entries_;
};

}  // namespace lmprof::probe::ggml
