// How near kernels and phases come to the least time that the device needs for them.
#pragma once

#include "analysis/totals/attended_positions.h"
#include "analysis/totals/kernel_totals.h"
#include "analysis/totals/roofs.h"

namespace lmprof::analysis {

// A run's limit follows from its own shapes and the model's size, and not from how many others
// there are. So a filter leaves it as it is.
void add_rooflines(KernelTotals::Sums& sums, const std::optional<Limits>& limits,
                   const AttendedPositions& attended, const trace::Definitions& defined);

// Needs the phases and kernels of `totals`.
void add_phase_rooflines(Totals& totals);

}  // namespace lmprof::analysis
