// A scheduler allocates its graph again whenever that has changed.
#pragma once

#include "probe/engines/ggml/tensor.h"

namespace lmprof::probe::ggml {

// Has `observer` told of each graph just before that. `function` is any of the graph's ggml. A
// process has one observer, which is set before any hook can run.
void before_allocation(void (*observer)(const void* function, Graph* graph));

}  // namespace lmprof::probe::ggml
