// Each batch that the engine evaluates is one phase, with the facts about its sequences.
#pragma once

#include "probe/engines/llama/context.h"

namespace lmprof::probe::llama {

// Runs a call that evaluates a batch, as a phase. That ends when the call returns, or, if the call
// left work queued on a device, when the program waits for that work. A batch that can't be read is
// null: its call is timed all the same, and its tokens are unknown.
void evaluate(Call& call, EngineContext* engine, const Batch* batch, bool encodes);

// Before other work of the calling thread that is no wait for it.
void end_last_evaluation();

// The context that the calling thread is evaluating, or null.
Context* evaluating_context();

// Whether a device is still working on the calling thread's last evaluation.
bool device_is_busy();

}  // namespace lmprof::probe::llama
