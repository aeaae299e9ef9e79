// Describes each distinct graph to the recorder, once in a generation (see abi/session.h).
#pragma once

#include <array>
#include <cstdint>

#include "probe/engines/ggml/library.h"
#include "probe/runtime/names.h"

namespace lmprof::probe::ggml {

struct GraphIdentity {
  std::uint64_t hash;
  std::uint32_t kernels;
  std::uint32_t first_kernel;  // its index among the nodes
};

GraphIdentity identify(Library& library, Nodes nodes, NameId backend);

// A hash that changes when the recorder needs to be told about the graph again.
std::uint64_t in_this_generation(const GraphIdentity& identity);

// False if the ring had no room for the description.
bool describe_once(Library& library, Nodes nodes, NameId backend, const GraphIdentity& identity);

// Identifying reads every node, from a cold cache. The scheduler reuses a graph for many tokens and
// allocates it again whenever it changes, so an identity holds until the next allocation.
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
