// Looks inside the nodes of the XNNPACK delegate, each of which runs a part of the graph.
//
// XNNPACK times its own ops if the graph had a profiler when the node was made. After each run it
// gives their names and durations to the profiler that the graph has then, if there is one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "probe/engines/litert/nodes.h"

namespace lmprof::probe::litert {

inline constexpr std::string_view kXnnpackDelegate = "TfLiteXNNPackDelegate";
inline constexpr std::size_t kProfilerMethods = 7;

// Whether XNNPACK times the ops in this node. Asking one that doesn't would log an error.
bool times_its_ops(const Node& node);
void forget_xnnpack_kernels();

// Is the graph's profiler for one run of a node. The program's own still gets every op.
class XnnpackRun final : public Profiler {
 public:
  XnnpackRun(Context& graph, KnownNode& known, GraphCache& cache);
  XnnpackRun(const XnnpackRun&) = delete;
  XnnpackRun& operator=(const XnnpackRun&) = delete;
  ~XnnpackRun() { graph_->profiler = programs_; }

  void add(const char* name, std::int32_t kind, std::uint64_t microseconds, std::int64_t place,
           std::int64_t subgraph) override;

  // False if the run gave no ops that can be used.
  bool write_ops(Id phase, Ticks begin);

 private:
  Context* graph_;
  KnownNode* known_;
  GraphCache* cache_;
  Profiler* programs_;
  bool is_first_run_;
  std::size_t count_ = 0;
  Ticks end_ = 0;
};

}  // namespace lmprof::probe::litert
