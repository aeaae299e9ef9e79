// Finding: the driver compiles GPU programs while the user waits.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result shader_compilation(const Evidence& run) {
  double all_ms = 0;
  NamedTotal builds;
  NamedTotal longest;  // the phase that spent the most time in builds
  for (const PhaseTotal& phase : run.totals.phases) {
    all_ms += phase.total_ms;
    for (const NamedTotal& step : phase.steps) {
      if (step.name != kGpuBuilds) continue;
      builds = {{}, builds.count + step.count, builds.total_ms + step.total_ms};
      if (step.total_ms > longest.total_ms) longest = {phase.name, step.count, step.total_ms};
    }
  }
  if (run.totals.phases.empty()) {
    all_ms = run.busy_ms;
    for (const NamedTotal& kind : run.summary.builds)
      builds = {{}, builds.count + kind.count, builds.total_ms + kind.total_ms};
  }
  if (builds.total_ms < 100 || builds.total_ms < all_ms / 10) return std::nullopt;
  return Finding{.title = "GPU programs are compiled during the run",
                 .message = fmt::format("Building {} GPU programs took {:.0f} ms{}.", builds.count,
                                        builds.total_ms,
                                        longest.name.empty() ? "" : ", mostly in " + longest.name),
                 .advice =
                     "Run it again. If this stays, the driver's shader cache is off or not "
                     "writable: mend that, or keep one process running.",
                 .cost_ms = builds.total_ms,
                 // Outside phases, builds that ran side by side are added up.
                 .bound = run.totals.phases.empty() ? kAtMost : kAbout,
                 .evidence = {{"builds", builds.count}, {"builds_ms", builds.total_ms}},
                 .paid_by = longest.name == kLoad || longest.name == kWarmup ? kLoad : nullptr};
}

}  // namespace lmprof::analysis::findings
