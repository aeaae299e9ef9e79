// Switches XNNPACK's timing on, and writes the ops that it reports.
#include "probe/engines/litert/xnnpack.h"

#include <algorithm>
#include <atomic>

#include "probe/engines/litert/library.h"
#include "probe/engines/litert/matching.h"
#include "probe/runtime/pointer_table.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::litert {
namespace {

class NoProfiler final : public Profiler {};

// Each holds its own key, and is searched only as graphs are made and freed.
constinit PointerTable<const void*, 8192> timed_kernels;
constinit std::atomic<FindNode> find_node = nullptr;

void on_init(Call& call, Context* graph) {
  if (!takes_part() || session().level != Level::kKernel) return;
  find_node = graph->find_node;
  NoProfiler any;
  Profiler* const programs = graph->profiler;
  if (programs == nullptr) graph->profiler = &any;
  const auto* kernel = call.run<const void*>();
  graph->profiler = programs;
  if (const void** entry = timed_kernels.find_or_add(kernel)) *entry = kernel;
}

void on_free(Call&, Context*, const void* kernel) { timed_kernels.erase(kernel); }

}  // namespace

constinit const Hook kXnnpackInitHook = hook<on_init>("SubgraphInit");
constinit const Hook kXnnpackFreeHook = hook<on_free>("SubgraphFree");

bool times_its_ops(const Node& node) { return timed_kernels.find(node.kernel) != nullptr; }

void forget_xnnpack_kernels() {
  timed_kernels.for_each([](const void* kernel) { timed_kernels.erase(kernel); });
}

XnnpackRun::XnnpackRun(Context& graph, KnownNode& known, GraphCache& cache)
    : graph_(&graph),
      known_(&known),
      cache_(&cache),
      programs_(graph.profiler),
      is_first_run_(known.inside.empty()) {
  graph.profiler = this;
}

void XnnpackRun::add(const char* name, std::int32_t kind, std::uint64_t microseconds,
                     std::int64_t place, std::int64_t subgraph) {
  if (count_ == 0) end_ = now();
  if (programs_ != nullptr) programs_->add(name, kind, microseconds, place, subgraph);
  if (kind != kTimedByDelegate || name == nullptr) return;
  std::span<KnownOp>& ops = known_->inside;
  if (KnownOp* op = is_first_run_ ? cache_->add_op() : nullptr) {
    op->op = intern(name);
    ops = {op - ops.size(), ops.size() + 1};
  }
  if (count_ < ops.size()) ops[count_].microseconds = microseconds;
  ++count_;
}

bool XnnpackRun::write_ops(Id phase, Ticks begin) {
  const std::span ops = known_->inside;
  if (count_ == 0 || count_ != ops.size()) {
    known_->inside = {};
    return false;
  }
  if (is_first_run_) match_with_nodes(*graph_, *known_->node, find_node.load(), ops);
  // The ops ran one after the other, and ended just before they were reported. Their times are cut
  // to whole microseconds, so each gets half of one back, as far as the node's own time allows.
  const double ticks_per_us = static_cast<double>(session().ticks_per_ms) / 1000;
  const auto available = static_cast<double>(end_ - begin);
  const auto count = static_cast<double>(ops.size());
  double reported = 0;
  for (const KnownOp& op : ops) reported += static_cast<double>(op.microseconds) * ticks_per_us;
  const double rounding = std::clamp((available - reported) / count, 0.0, ticks_per_us / 2);
  const double scale = reported > available ? available / reported : 1;  // two clocks may differ
  double offset = std::max(0.0, available - reported - rounding * count);
  for (const KnownOp& op : ops) {
    const Ticks op_begin = begin + static_cast<Ticks>(offset);
    offset += static_cast<double>(op.microseconds) * ticks_per_us * scale + rounding;
    write_op(op, *known_, {phase, op_begin, begin + static_cast<Ticks>(offset)});
  }
  return true;
}

}  // namespace lmprof::probe::litert
