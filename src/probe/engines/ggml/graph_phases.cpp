// Begins and ends a phase around each ggml graph that runs outside an engine's hooked call.
#include "probe/engines/ggml/graph_phases.h"

#include <algorithm>
#include <array>

#include "facts/facts.h"
#include "probe/engines/ggml/build_facts.h"
#include "probe/engines/ggml/engine.h"
#include "probe/engines/ggml/lanes.h"
#include "probe/engines/ggml/library_lookup.h"
#include "probe/engines/ggml/splits.h"
#include "probe/runtime/marked_phases.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {
namespace {

struct ThreadGraph {
  Id phase;
  GraphContext* context;
  Ticks returned;  // when the call returned, for a graph that a device still works on
};

std::array<GraphReader, 16> graph_readers;
std::size_t graph_reader_count = 0;
std::atomic<bool> has_engine = false;
constinit GraphContext program_context{};
thread_local constinit ThreadGraph thread_graph{};

GraphContext* context_of_program(const void* function) {
  if (has_engine.load(std::memory_order_relaxed)) return nullptr;
  if (Id none = 0; program_context.id.load() == 0 &&
                   program_context.id.compare_exchange_strong(none, new_id())) {
    set_property(program_context.id, facts::kEngine, "ggml");
    set_property(program_context.id, facts::kPackage, version_of(base_module(function)));
  }
  return &program_context;
}

void end_unless_queued(const abi::PhaseEndRecord& end) {
  if (end.phase == 0 || end.failed != 0 || !has_queued_work()) return end_phase(end);
  thread_graph.returned = end.time;
  defer_phase_end(graph_name.id(), end);
}

std::optional<GraphPhase> phase_of(const void* function, Graph* graph) {
  if (!takes_part()) return std::nullopt;
  for (const GraphReader read : std::span(graph_readers.data(), graph_reader_count)) {
    if (const std::optional<GraphPhase> phase = read(function, graph)) return phase;
  }
  if (level() == Level::kOff || marked_phase() != 0) return std::nullopt;
  end_queued_work();
  GraphContext* context = context_of_program(function);
  GraphPhase phase = begin_graph_phase(graph_name, context, now());
  phase.end = end_unless_queued;
  return phase;
}

}  // namespace

void add_graph_reader(GraphReader reader) {
  if (graph_reader_count == graph_readers.size())
    return note(
        "This lmprof has more engines on ggml than room for. The rest show only as graphs.");
  graph_readers[graph_reader_count++] = reader;
}

void forget_graphs() {
  IdentityCache::forget_all();
  program_context.id = 0;
  program_context.threads = 0;
}

void announce_engine() { has_engine.store(true, std::memory_order_relaxed); }

GraphPhase begin_graph_phase(StaticName& name, GraphContext* context, Ticks begin,
                             std::span<const abi::SequenceTokens> sequences) {
  GraphPhase phase{.context = context};
  for (const abi::SequenceTokens& part : sequences) phase.tokens += part.tokens;
  const Id context_id = context != nullptr ? context->id.load() : 0;
  begin_step(context_id, phase.tokens);
  phase.detail = kernel_detail();
  if (level() == Level::kOff) return phase;
  phase.id = begin_phase(
      {.time = begin, .context = context_id, .name = name.id(), .detail = phase.detail}, sequences);
  return phase;
}

GraphCall::GraphCall(const void* function, Graph* graph, const void* frame) : function_(function) {
  if (current_call(frame) != nullptr || is_inside_split(frame)) return;
  phase_ = phase_of(function, graph);
  if (!phase_) return;
  thread_graph = {phase_->id, phase_->context};
  enter_call({frame, phase_->id, phase_->detail});
}

void GraphCall::finish(int status) {
  if (!phase_) return;
  const Ticks end = now();
  leave_call();
  end_step();
  thread_graph.context = nullptr;
  phase_->end({.time = end,
               .phase = phase_->id,
               .tokens = phase_->tokens,
               .calls = 1,
               .failed = status != 0 && gives_statuses(base_module(function_))});
}

bool is_in_graph_phase() { return thread_graph.context != nullptr; }

void record_cpu_run(const void* function, int threads) {
  GraphContext* context = thread_graph.context;
  // Only the largest count is kept, since ggml plans a small graph for fewer threads than were
  // asked for.
  if (context == nullptr || thread_graph.phase != engine_phase() || threads <= context->threads)
    return;
  if (context->threads.exchange(threads) == 0) {
    record_cpu_features(context->id, module_containing(function));
    record_usable_cpus(context->id);
  }
  set_property(context->id, facts::kThreads, threads);
  set_property(context->id, facts::kBatchThreads, threads);
}

void end_awaited_graph(Id phase, Ticks wait_begin, Ticks end) {
  if (phase != thread_graph.phase || !reclaim_deferred_phase(phase)) return;
  emit(abi::Priority::kPhase, end,
       abi::SpanRecord{thread_graph.returned, wait_begin, phase, 0,
                       abi::SpanKind::kResultUnclaimed});
  end_phase({.time = end, .phase = phase, .calls = 1});
}

}  // namespace lmprof::probe::ggml
