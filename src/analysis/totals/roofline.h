// How near kernels and phases come to the least time that the device needs for them.
#pragma once

#include <deque>

#include "analysis/phases/phase_log.h"
#include "analysis/totals/kernel_totals.h"

namespace lmprof::analysis {

std::optional<Limits> limits_of(const Properties& recording);

void add_demands(KernelTotals::Sums& sums, const std::optional<Limits>& limits,
                 const std::deque<Phase>& phases, const trace::Definitions& defined);

// Needs the phases and kernels of `totals`.
void add_phase_demands(Totals& totals);

}  // namespace lmprof::analysis
