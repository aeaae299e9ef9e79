// Makes a phase of each token that llama.cpp samples, with a step for each sampler in the chain.
#pragma once

#include "probe/runtime/session.h"

namespace lmprof::probe::llama {

// The context that the calling thread last sampled from, or 0.
Id last_sampled_context();

// Call it at each evaluation. Logits that were fetched before it must not count as the start of the
// next sampling phase.
void forget_fetched_logits();

}  // namespace lmprof::probe::llama
