// Diagnoses why a run is slow. Each finding is a file here, declared in checks.h and listed in
// findings.cpp. A wrong finding is worse than none, so each asks for evidence of the cause, not
// only of the symptom.
#pragma once

#include <deque>

#include "analysis/sensors/sensor_totals.h"
#include "analysis/totals/kernel_totals.h"

namespace lmprof::analysis::findings {

struct Run {
  const Summary& summary;
  const std::deque<Phase>& phases;
  const KernelTotals::Sums& sums;
  const KernelTotals& kernels;
  const SensorTotals& sensors;
  const trace::Definitions& defined;
  WallTime wall_time;
};

// Returns the findings, costliest first.
std::vector<Finding> find_all(const Run& run);

}  // namespace lmprof::analysis::findings
