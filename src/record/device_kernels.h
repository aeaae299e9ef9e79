// Writes kernels that were timed one by one, and gives those that name a graph's node, or an op,
// its op, layer and shapes.
#pragma once

#include <unordered_map>
#include <vector>

#include "record/graph_catalog.h"

namespace lmprof::record {

class DeviceKernels {
 public:
  DeviceKernels(GraphCatalog& graphs, const OpCatalog& ops, trace::Writer& writer)
      : graphs_(&graphs), ops_(&ops), writer_(&writer) {}

  // `graph` is 0 for a kernel without a node. Those of a graph wait until its course is
  // known, which is when its first run has been handed over.
  void write(const trace::KernelSpan& span, trace::Kernel kernel, std::uint64_t graph,
             std::uint32_t node);
  void set_course(std::uint64_t graph, const std::vector<std::uint32_t>& group_starts);
  void drop_courses_without_graph();
  // Writes those that still wait, without a node.
  void finish();

 private:
  struct Waiting {
    trace::KernelSpan span;
    trace::Kernel kernel;
    std::uint64_t graph;
    std::uint32_t node;
  };
  // By the index of a group's first node.
  using Course = std::unordered_map<std::uint32_t, trace::KernelId>;

  void write_with(trace::KernelId described, Waiting& waiting);

  GraphCatalog* graphs_;
  const OpCatalog* ops_;
  trace::Writer* writer_;
  std::unordered_map<std::uint64_t, Course> courses_;
  std::vector<Waiting> waiting_;
};

}  // namespace lmprof::record
