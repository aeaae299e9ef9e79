// Records which CPU features ggml was built to use, and how many CPUs the process may run on. All
// engines on ggml share this.
#pragma once

#include "probe/hooks/module.h"
#include "probe/runtime/session.h"

namespace lmprof::probe::ggml {

// `cpu` is the library of the CPU back end.
void record_cpu_features(Id context, const Module& cpu);
void record_usable_cpus(Id context);

}  // namespace lmprof::probe::ggml
