// Connects a collector to the probe. A collector is a separate library, such as the Vulkan layer,
// that writes to the probe's rings. It links bridge.cpp in place of the probe's runtime, and that
// forwards each call to the preloaded probe.
#pragma once

#include "probe/runtime/collector_api.h"

namespace lmprof::probe {

// Null if this process has no probe, or no recording. Nothing of the runtime may then be called.
const CollectorApi* connect_to_probe();

}  // namespace lmprof::probe
