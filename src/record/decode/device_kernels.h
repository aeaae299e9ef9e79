// Writes kernels that come with their own times, as a GPU's do. If such a kernel says which graph
// node or op it ran, it gets that one's op, layer and shapes.
#pragma once

#include <unordered_map>
#include <vector>

#include "record/decode/graph_catalog.h"

namespace lmprof::record {

class DeviceKernels {
 public:
  DeviceKernels(GraphCatalog& graphs, const OpCatalog& ops, trace::Writer& writer)
      : graphs_(&graphs), ops_(&ops), writer_(&writer) {}

  // `graph` is 0 for a kernel without a node. A graph's kernels are held back until
  // set_fused_groups has said which nodes each one covers. The probe reports that after the graph's
  // first run.
  void write(const trace::KernelSpan& span, trace::Kernel kernel, std::uint64_t graph,
             std::uint32_t node);
  void set_fused_groups(std::uint64_t graph, const std::vector<std::uint32_t>& group_starts);
  void drop_groups_without_graph();
  // See trace::Writer::forget_tracks.
  void hold_tracks() const {
    for (const Waiting& waiting : waiting_) writer_->hold(waiting.span.track);
  }
  // Writes the kernels that are still held back, without their nodes.
  void finish();

 private:
  struct Waiting {
    trace::KernelSpan span;
    trace::Kernel kernel;
    std::uint64_t graph;
    std::uint32_t node;
  };
  // The kernel that describes each group of nodes, by the index of the group's first node.
  using FusedGroups = std::unordered_map<std::uint32_t, trace::KernelId>;

  void write_with(trace::KernelId described, Waiting& waiting);

  GraphCatalog* graphs_;
  const OpCatalog* ops_;
  trace::Writer* writer_;
  std::unordered_map<std::uint64_t, FusedGroups> fused_groups_;
  std::vector<Waiting> waiting_;
};

}  // namespace lmprof::record
