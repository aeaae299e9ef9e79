// A graph that runs outside any phase gets one: an engine's, if a reader knows the graph, or else a
// phase of its own.
#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "probe/engines/ggml/tensor.h"
#include "probe/runtime/phases.h"

namespace lmprof::probe::ggml {

// A context whose threads and CPU features are learnt from its graphs.
struct GraphContext {
  std::atomic<Id> id;
  std::atomic<int> threads;
};

struct GraphPhase {
  Id id;  // none if it is not recorded
  abi::PhaseDetail detail;
  std::uint32_t tokens;
  GraphContext* context;
  // Called once the graph has run. An engine's phase may go on beyond that.
  void (*end)(const abi::PhaseEndRecord&) = end_phase;
};

// Begins the phase of a graph that is about to run, if the graph is its engine's. `function` is any
// of the ggml that runs it.
using GraphReader = std::optional<GraphPhase> (*)(const void* function, Graph* graph);

// Before any hook can run. Readers are asked in the order in which they were added.
void add_graph_reader(GraphReader reader);

// For readers. `context` may be null.
GraphPhase begin_graph_phase(StaticName& name, GraphContext* context, Ticks begin,
                             std::span<const abi::SequenceTokens> sequences = {});

inline constinit StaticName graph_name{"graph"};

// Says that the process has an engine with contexts of its own. Its other graphs, such as an image
// encoder's, then join those in the report, and don't make a segment called ggml.
void announce_engine();

// Lives in a hook around the run of a graph, whose frame it is given.
class GraphCall {
 public:
  GraphCall(const void* function, Graph* graph, const void* frame);
  void finish(int status);

 private:
  const void* function_;
  std::optional<GraphPhase> phase_;
};

// Tells the context of the running graph how the CPU back end, which holds `function`, runs it.
void record_cpu_run(const void* function, int threads);

// Ends a graph's phase if that only waited for the device. `wait_begin` is when the program began
// to wait.
void end_awaited_graph(Id phase, Ticks wait_begin, Ticks end);

}  // namespace lmprof::probe::ggml
