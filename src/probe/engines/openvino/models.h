// What the probe keeps for each of GenAI's infer requests that runs a language model.
#pragma once

#include <cstdint>

#include "probe/engines/openvino/batch.h"
#include "probe/engines/openvino/node_runs.h"
#include "probe/engines/openvino/step_end.h"

namespace lmprof::probe::openvino {

// The inference that is under way.
struct Inference {
  Id phase;  // 0 if there is none
  Ticks begin;
  bool times_ops;
  bool has_tokens;  // they could be counted
};

struct Model {
  Ports ports;
  Id context;
  Id drafts_for;
  Devices devices;
  NameId cache_type;
  std::uint64_t first_cache_bytes;
  std::uint64_t cache_bytes;
  std::uint32_t tokens_of_implementations;  // the size of batch that they were last read for
  bool has_run;
  Inference inference;
  StepEnd step_end;
  Graph graph;
  NodeRuns runs;
  Batch batch;
};

// Null if the request has not been seen, or runs something else, such as a tokenizer.
Model* find_model(const Request& request);
// Looks at a request that has not been seen. Only one that `is_new` has yet to run.
Model* find_or_add_model(Request& request, bool is_new);
// Call it once the request is destroyed. `shared` is the object that its copies shared.
void remove_model(const void* shared);

// Records the size of a paged KV cache, which grows on demand.
void watch_cache(Model& model, Request& request);

}  // namespace lmprof::probe::openvino
