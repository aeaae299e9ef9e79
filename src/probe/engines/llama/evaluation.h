// Makes a phase of each batch that llama.cpp evaluates, with each sequence's position and tokens.
// Analysis later decides whether that was prefill or decode.
#pragma once

#include "probe/engines/llama/context.h"

namespace lmprof::probe::llama {

// Runs a call that evaluates a batch, as a phase. The phase ends when the call returns, or, if the
// call left work queued on a device, when the program waits for that work. Pass null for a batch
// that can't be read: the call is timed all the same, and its tokens are unknown.
void evaluate(Call& call, EngineContext* engine, const Batch* batch, bool encodes);

// Ends the calling thread's last evaluation if that is still pending. Call it before other work
// that would otherwise count as waiting for the device.
void end_last_evaluation();

// The context that the calling thread is evaluating, or null.
Context* evaluating_context();

// Whether a device is still working on the calling thread's last evaluation.
bool device_is_busy();

}  // namespace lmprof::probe::llama
