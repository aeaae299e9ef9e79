// The workload that `lmprof validate` runs by default: a tiny engine that exports llama.cpp's and
// ggml's function names, so that the probe hooks it as it would those. Its kernels are arithmetic
// that touches no memory, so a duplicated kernel gains nothing from a warm cache.
#pragma once

#include "probe/engines/llama/library.h"

namespace lmprof::calibration {

using probe::llama::Batch;
using probe::llama::Token;

struct Engine;

extern "C" {
Engine* calibration_start();
Batch llama_batch_get_one(const Token* tokens, std::int32_t count);
std::int32_t llama_decode(Engine* engine, Batch batch);
Token llama_sampler_sample(void* sampler, Engine* engine, std::int32_t index);
// Prints the times that the engine measured itself, in the form that llama.cpp prints its own.
void calibration_print_counters(const Engine* engine);
}

}  // namespace lmprof::calibration
