// Finds out which graph node each dispatch of ggml's Vulkan back end works on. The back end doesn't
// label its dispatches. But it calls ggml_is_empty on a node just before it records that node's
// dispatches, and a hook sees that call. A node that it skips was fused into the one before.
#pragma once

#include "probe/engines/ggml/lanes.h"

namespace lmprof::probe::ggml {

// The run's graph must have been described.
void begin_device_run(Run& run);
void end_device_run();

}  // namespace lmprof::probe::ggml
