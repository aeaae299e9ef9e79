// The roofline model: how near kernels and phases come to the least time that the device needs
// for them.
#pragma once

#include "analysis/totals/attended_positions.h"
#include "analysis/totals/kernel_totals.h"
#include "analysis/totals/roofs.h"

namespace lmprof::analysis {

// Sets each sum's `roofline`. The limit of one run of a kernel follows from its shapes and the
// model's size, and not from the number of runs, so a filter doesn't change it.
// `threads_of` gives the engine's setting, or 0, for kernels whose threads were not seen.
// `runs_in_a_step` is by name, for compiled kernels, of which one serves many layers.
void add_rooflines(KernelTotals::Sums& sums, const std::optional<Limits>& limits,
                   const std::vector<Gpu>& gpus, const AttendedPositions& attended,
                   const std::map<trace::StringId, double>& runs_in_a_step,
                   const std::function<std::int64_t(const Bucket&)>& threads_of,
                   const trace::Definitions& defined);

// Needs the phases and kernels of `totals`.
void add_phase_rooflines(Totals& totals);

}  // namespace lmprof::analysis
