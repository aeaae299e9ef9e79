// The work that was seen in the timed steps, and its estimate for all steps.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "analysis/totals/device_totals.h"
#include "analysis/totals/phase_totals.h"
#include "trace/number_map.h"

namespace lmprof::analysis {

struct WorkTotals {
  KernelTotals kernels;
  DeviceTotals devices;
  std::map<Stratum, NamedTotals> seen_steps;
  // The part of each of those that is host work, since nothing else ran meanwhile.
  std::map<std::pair<Stratum, std::string>, double> host_ms_of_steps;
  std::map<Stratum, NamedTotals> seen_unobserved;
  PhaseBreakdowns breakdowns;  // gets the steps and the unobserved time, scaled up to all steps
  std::deque<MarkerTotal> markers;
  trace::NumberMap marker_numbers;  // from 1, by the ids of the name and the domain
  NamedTotals builds;
  NamedTotals device_waits;
  std::map<std::string, std::uint64_t> missing_times;  // operations, by reason
  bool misses_work_outside_phases = false;
  double longest_delay_outside_phases_ns = 0;  // from a launch to its work, whatever the filter
  bool saw_work = false;

  // Scales what was seen in the timed steps up to all `phases`. Call it once, at the end.
  KernelTotals::Sums scale_up(std::span<const Phase* const> phases,
                              const trace::Definitions& defined);
};

}  // namespace lmprof::analysis
