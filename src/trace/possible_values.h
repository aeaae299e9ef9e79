// Detects events with values that no real recording can hold. The reader counts such an event as
// damage, so that analysis needs no checks of its own.
#pragma once

#include "trace/definitions.h"

namespace lmprof::trace {

bool is_valid(const Event& event, const Definitions& defined);

}  // namespace lmprof::trace
