// Inside a collector, stands in for the probe's runtime by forwarding to the preloaded probe.
#pragma once

#include "probe/runtime/collector_api.h"

namespace lmprof::probe {

// Null if this process has no probe, or no recording. Nothing of the runtime may then be called.
const CollectorApi* connect_to_probe();

}  // namespace lmprof::probe
