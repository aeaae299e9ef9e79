// What the probe knows about each loaded model. LiteRT-LM runs a model in an executor, which one
// thread uses at a time, for all of the engine's sessions.
#pragma once

#include <cstdint>

#include "probe/engines/litert/graph_cache.h"
#include "probe/engines/litert/requests.h"
#include "probe/hooks/module.h"

namespace lmprof::probe::litert {

struct Model {
  Id context;
  bool is_on_device;  // its runs may return before their work is done
  bool has_unseen_past;
  bool is_described;
  bool saw_settings;
  int threads_asked;
  std::int64_t cache_bytes;
  std::int64_t weight_bytes;
  Requests requests;
  GraphCache graphs;
};

// Null if there are too many.
Model* model_of(const void* executor);
// For a release whose executors are not hooked.
Model* last_loaded_model();

// Records the facts and the memory that the graph which gives the logits shows.
void describe(Model& model, const Context& graph);

void remember_library(const Module& library);
void forget_models();

}  // namespace lmprof::probe::litert
