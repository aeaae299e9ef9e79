#pragma once

#include "probe/engines/ggml/graph_phases.h"
#include "probe/hooks/hook.h"

namespace lmprof::probe::whisper {

extern const HookTable kModelHooks;
extern const HookTable kPassHooks;

std::optional<ggml::GraphPhase> read_graph(const void* function, ggml::Graph* graph);

}  // namespace lmprof::probe::whisper
