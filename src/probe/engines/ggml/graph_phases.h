// Gives a phase to each ggml graph that runs outside any engine's hooked call. Engines that show
// only their graphs, such as ollama, add a reader that recognises theirs. Any other graph becomes a
// phase called "graph".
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
  Id id;  // 0 if the phase is not recorded
  abi::PhaseDetail detail;
  std::uint32_t tokens;
  GraphContext* context;
  // Called once the graph has run. An engine's phase may go on beyond that.
  void (*end)(const abi::PhaseEndRecord&) = end_phase;
};

// If the graph that is about to run belongs to the reader's engine, begins its phase. `function` is
// any function of the copy of ggml that runs it.
using GraphReader = std::optional<GraphPhase> (*)(const void* function, Graph* graph);

// Call it before any hook can run. Readers are asked in the order in which they were added.
void add_graph_reader(GraphReader reader);

// Begins a graph's phase, for use in a GraphReader. `context` may be null.
GraphPhase begin_graph_phase(StaticName& name, GraphContext* context, Ticks begin,
                             std::span<const abi::SequenceTokens> sequences = {});

inline constinit StaticName graph_name{"graph"};

// Says that the process has an engine with contexts of its own. Its other graphs, such as an image
// encoder's, are then reported with those contexts, and not as a separate engine called ggml.
void announce_engine();

// Begins and ends the phase of one graph, if the graph needs one. A hook constructs this before it
// runs the graph, and passes its own frame address.
class GraphCall {
 public:
  GraphCall(const void* function, Graph* graph, const void* frame);
  void finish(int status);

 private:
  const void* function_;
  std::optional<GraphPhase> phase_;
};

// Records the number of threads and the CPU features for the running graph's context. `function` is
// any function of the CPU back end.
void record_cpu_run(const void* function, int threads);

// Ends a graph's phase that was kept open until the device had done its work. `wait_begin` is when
// the program began to wait for that.
void end_awaited_graph(Id phase, Ticks wait_begin, Ticks end);

// Whether the thread is in a phase that a graph began, with a context.
bool is_in_graph_phase();

}  // namespace lmprof::probe::ggml
