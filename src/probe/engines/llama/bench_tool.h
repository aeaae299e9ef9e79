// Records the planned lengths from the command line of llama-bench. Its batches alone don't show
// which are warm-up, prompt or generation, so analysis needs the plan.
#pragma once

#include "probe/runtime/session.h"

namespace lmprof::probe::llama {

// If this is llama-bench or llama-batched-bench, gives the context the "bench." properties that
// analysis reads.
void record_bench_plan(Id context);

}  // namespace lmprof::probe::llama
