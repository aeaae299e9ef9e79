// Tells which node each of a Vulkan split's dispatches works on. The back end labels none, but it
// asks ggml_is_empty about a node just before it records that node's dispatches. Nodes that it
// skips were fused into the one before.
#pragma once

#include "probe/engines/ggml/lanes.h"

namespace lmprof::probe::ggml {

// The run's graph must have been described.
void begin_device_run(Run& run);
void end_device_run();

}  // namespace lmprof::probe::ggml
