// Splits the wall time into phases, their overlap, the cost of timing ops, and time outside phases.
#include "analysis/totals/wall_time.h"

#include <algorithm>

#include "analysis/totals/recording_facts.h"

namespace lmprof::analysis {

WallTime account_for_wall_time(const Phases& phases, const RecordingFacts& recording) {
  Interval whole{start_of_run_ns(recording), recording.duration_ms.value_or(0) * kNsPerMs};
  WallTime wall;
  double phases_ms = 0;
  std::vector<Interval> all;
  all.reserve(phases.size());
  for (const Phase& phase : phases) {
    phases_ms += phase.total_ms();
    wall.probe_ms += phase.probe_ns / kNsPerMs;
    all.push_back(phase.time);
    // A process may outlive the command.
    whole = hull(whole, phase.time);
  }
  wall.time = whole;
  wall.total_ms = std::max(0.0, whole.length()) / kNsPerMs;
  const double own_ms = phases_ms + wall.probe_ms;
  const double covered_ms = covered_length(std::move(all)) / kNsPerMs;
  // This is a lower bound. A phase's interval may include pauses, and where those lie is not known.
  wall.overlap_ms = std::max(0.0, own_ms - covered_ms);
  constexpr double kRoundingMs = 1e-9;
  if (wall.overlap_ms < kRoundingMs) wall.overlap_ms = 0;
  wall.outside_ms = std::max(0.0, wall.total_ms - own_ms + wall.overlap_ms);
  return wall;
}

WallTime account_for_selection(std::span<const Phase* const> phases, const Phases& all,
                               const Filter& filter) {
  if (phases.empty()) return {};
  WallTime wall{.time = phases.front()->time};
  for (const Phase* phase : phases) {
    wall.total_ms += phase->total_ms();
    wall.probe_ms += phase->probe_ns / kNsPerMs;
    wall.time = hull(wall.time, phase->time);
  }
  if (filter.phase || (!filter.tokens && !filter.time_ns)) return wall;
  if (filter.request && filter.time_ns)
    wall.time.begin = std::min(wall.time.begin, filter.time_ns->from);
  // Phases that the filter leaves out may lie between the others.
  std::vector<Interval> times;
  times.reserve(phases.size());
  for (const Phase* phase : phases) times.push_back(phase->time);
  const double chosen_ns = covered_length(times);
  for (const Phase& phase : all) {
    const Interval within{std::max(phase.time.begin, wall.time.begin),
                          std::min(phase.time.end, wall.time.end)};
    if (within.length() > 0) times.push_back(within);
  }
  const double left_out_ns = covered_length(std::move(times)) - chosen_ns;
  wall.outside_ms =
      std::max(0.0, (wall.time.length() - left_out_ns) / kNsPerMs - wall.total_ms - wall.probe_ms);
  wall.total_ms += wall.outside_ms + wall.probe_ms;
  return wall;
}

}  // namespace lmprof::analysis
