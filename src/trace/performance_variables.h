// The environment variables that bear on speed. A trace keeps these and no others.
#pragma once

#include <array>

namespace lmprof::trace {

inline constexpr std::array kPerformanceVariables = {
    "OMP_NUM_THREADS",   "OMP_PROC_BIND",           "OMP_PLACES",
    "OMP_WAIT_POLICY",   "GOMP_SPINCOUNT",          "KMP_AFFINITY",
    "KMP_BLOCKTIME",     "MKL_NUM_THREADS",         "OPENBLAS_NUM_THREADS",
    "OPENBLAS_CORETYPE", "CUDA_VISIBLE_DEVICES",    "GGML_VK_VISIBLE_DEVICES",
    "MALLOC_ARENA_MAX",  "GGML_CPU_DISABLE_FUSION", "LLAMA_GRAPH_REUSE_DISABLE"};

}  // namespace lmprof::trace
