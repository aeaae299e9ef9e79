// Support for ollama. It runs each model in a child process, the runner, which has the engine and
// ggml's scheduler linked in statically. Only the CPU back end is a shared library, so phases are
// worked out from the graphs that reach it.
#pragma once

#include "probe/engines/engine.h"
#include "probe/engines/ggml/graph_phases.h"

namespace lmprof::probe::ollama {

std::optional<ggml::GraphPhase> read_graph(const void* function, ggml::Graph* graph);
void start();
void forget_runner();

inline constexpr Engine kEngine{.start = start, .arrive = forget_runner};

}  // namespace lmprof::probe::ollama
