// Watches ggml's scheduler allocate memory for a graph. It does that whenever the graph has
// changed, so this is where the probe learns of new graphs.
#pragma once

#include "probe/engines/ggml/tensor.h"

namespace lmprof::probe::ggml {

// Has `observer` called with each graph just before it is allocated. `function` is any function of
// the copy of ggml that the graph belongs to. A process has one observer, which is set before any
// hook can run.
void before_allocation(void (*observer)(const void* function, Graph* graph));

}  // namespace lmprof::probe::ggml
