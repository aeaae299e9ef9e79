// The batches of llama.cpp's benchmarks don't say what they are, but their command lines do.
#pragma once

#include "probe/runtime/session.h"

namespace lmprof::probe::llama {

// In such a program, gives the context the properties that analysis/engines/llama_bench.h reads.
void record_bench_plan(Id context);

}  // namespace lmprof::probe::llama
