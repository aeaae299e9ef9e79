// Finding: other work competes for the cores that the engine runs on.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result competing_load(const Evidence& run) {
  double phases_ms = 0;
  std::vector<const char*> suspects;
  for (const char* phase : {kPrefill, kDecode}) {
    // The threads of a software GPU or of BLAS would look the same, unless another program was seen
    // to run. Too many of the engine's own are another finding.
    const Contention seen(run.sensors_throughout({&phase, 1}));
    const bool has_rival =
        !seen.programs.empty() && seen.programs[0].total_ms >= seen.queued_ms / 2;
    const std::optional<double> threads = run.threads(phase);
    if (((run.uses_gpu_in(phase) || run.phase(phase).uses_blas || !threads) && !has_rival) ||
        threads > run.usable_cpus().first)
      continue;
    phases_ms += run.phase(phase).total_ms;
    suspects.push_back(phase);
  }
  const double queued_ms = run.run_queue_ms(suspects);
  if (!run.is_significant(queued_ms) || queued_ms < 50) return std::nullopt;
  const std::vector<SensorTotal> sensors = run.sensors_throughout(suspects);
  const std::string rivals = Contention(sensors).names();
  const double switches =
      total_of(sensors, trace::quantities::kInvoluntarySwitches, std::nullopt).value_or(0);
  return Finding{.title = "Other work competes for the cores",
                 .message = fmt::format(
                     "In and between {:.0f} ms of evaluations, a thread of the engine was "
                     "ready to run for {:.0f} ms but had no core{}.",
                     phases_ms, queued_ms, rivals.empty() ? "" : ", while " + rivals + " ran"),
                 .remedy = {kLeaveACore, run.fewer_threads()},
                 .cost_ms = queued_ms,
                 // With several threads, the delay of any one holds up all.
                 .bound = run.threads(kDecode) > 1 ? kAtLeast : kAbout,
                 .evidence = {{"run_queue_ms", queued_ms}, {"involuntary_switches", switches}}};
}

}  // namespace lmprof::analysis::findings
