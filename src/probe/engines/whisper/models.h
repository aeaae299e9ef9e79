// What the probe remembers of each whisper_context.
#pragma once

#include "probe/engines/ggml/graph_phases.h"

namespace lmprof::probe::whisper {

struct EngineContext;
struct State;

struct Model {
  std::atomic<const EngineContext*> engine;  // null while the entry is free
  ggml::GraphContext context;
  bool release_is_known;
};

// Null for a model whose loading was not seen.
Model* find_model(const EngineContext* engine);

}  // namespace lmprof::probe::whisper
