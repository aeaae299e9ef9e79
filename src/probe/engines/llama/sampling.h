// The sampling phase, with a step for each sampler.
#pragma once

#include "probe/runtime/session.h"

namespace lmprof::probe::llama {

// The context that the calling thread last sampled from, or none.
Id last_sampled_context();

// Logits fetched before an evaluation don't start the sampling after it.
void forget_fetched_logits();

}  // namespace lmprof::probe::llama
