// What the engines on ggml record alike about their build and their CPUs.
#pragma once

#include "probe/hooks/module.h"
#include "probe/runtime/session.h"

namespace lmprof::probe::ggml {

// `cpu` is the CPU back end.
void record_cpu_features(Id context, const Module& cpu);
void record_usable_cpus(Id context);

}  // namespace lmprof::probe::ggml
