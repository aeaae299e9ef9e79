// What the probe knows about each loaded model. LiteRT-LM runs a model in an executor, which one
// thread uses at a time, for all of the engine's sessions.
#pragma once

#include <array>
#include <cstdint>

#include "probe/engines/litert/graph_cache.h"
#include "probe/hooks/module.h"
#include "probe/runtime/prompt_history.h"

namespace lmprof::probe::litert {

// An executor doesn't say which session it works for, so a session is known by its length.
struct Session {
  std::int32_t number;
  std::int32_t length;
  std::uint64_t last_use;  // 0 while the entry is free
  bool ends_with_prompt;   // whose last token is yet to be evaluated
  PromptFollower prompt;
};

struct Model {
  Id context;
  bool is_on_device;  // its runs may return before their work is done
  bool has_unseen_past;
  bool is_described;
  bool saw_settings;
  int threads_asked;
  std::int64_t cache_bytes;
  std::int64_t weight_bytes;
  std::int32_t sessions_begun;
  std::uint64_t uses;
  std::array<Session, 128> sessions;
  std::array<std::int32_t, 16> prompt_ends;  // the sessions' lengths after the latest prefills
  std::uint64_t prefills;
  GraphCache graphs;

  // The likeliest session of that length, or else a new one.
  Session& session_of(std::int32_t length, bool is_prefill);
  void add_prompt_end(std::int32_t length) {
    prompt_ends[prefills++ % prompt_ends.size()] = length;
  }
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
