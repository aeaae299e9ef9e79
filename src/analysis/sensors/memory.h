// The most memory that the engine's buffers held at once, over all processes and back ends.
#pragma once

#include "analysis/sensors/sensor_totals.h"

namespace lmprof::analysis {

Memory memory_of(const SensorTotals& sensors, const Phases& phases,
                 const trace::Definitions& defined);

}  // namespace lmprof::analysis
