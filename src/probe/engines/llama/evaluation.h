// Prefill, decode and warm-up: each batch that the engine evaluates is one phase.
#pragma once

#include "probe/engines/llama/context.h"

namespace lmprof::probe::llama {

// Brackets one call that evaluates a batch. The phase ends when the call returns, or, if the call
// left work queued on a device, when the program waits for that work.
class Evaluation {
 public:
  // `frame` is the hook's.
  Evaluation(EngineContext* engine, const void* real, const Batch& batch, const void* frame);
  std::int32_t finish(std::int32_t status);

 private:
  Context* context_ = nullptr;
  Id phase_ = 0;
  std::uint32_t tokens_ = 0;
};

// The context that the calling thread is evaluating, or null.
Context* evaluating_context();

// Whether a device is still working on the calling thread's last evaluation.
bool device_is_busy();

}  // namespace lmprof::probe::llama
