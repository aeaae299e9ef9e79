// The workload of `lmprof validate`: an engine with llama.cpp's and ggml's calls, so that it meets
// the same hooks. Its kernels are arithmetic that touches no memory, so no cache can favour a
// duplicate.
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
// The engine's own counters, as llama.cpp prints its.
void calibration_print_counters(const Engine* engine);
}

}  // namespace lmprof::calibration
