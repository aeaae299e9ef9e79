// Finding: other work competes for the cores that the engine runs on.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result competing_load(const Evidence& run) {
  double phases_ms = 0;
  std::vector<const char*> suspects;
  for (const char* phase : {kPrefill, kDecode}) {
    // A software GPU's threads, or too many of the engine's own, would look the same. So would
    // BLAS's.
    const double blas_ms = run.kernels_ms([&](const KernelTotal& kernel) {
      return kernel.phase == phase && kernel.backend == "BLAS";
    });
    if (run.uses_gpu_in(phase) || blas_ms > 0 ||
        run.threads(phase).value_or(kNever) > run.usable_cpus().first)
      continue;
    phases_ms += run.phase(phase).total_ms;
    suspects.push_back(phase);
  }
  const double queued_ms = run.run_queue_ms(suspects);
  if (!run.is_significant(queued_ms) || queued_ms < 50) return std::nullopt;
  const double switches = total_of(run.sensors_throughout(suspects),
                                   trace::quantities::kInvoluntarySwitches, std::nullopt)
                              .value_or(0);
  return Finding{
      .title = "Other work competes for the cores",
      .message = fmt::format(
          "In and between {:.0f} ms of evaluations, a thread of the engine was "
          "ready to run for {:.0f} ms but had no core. Threads were pushed off {:.0f} times.",
          phases_ms, queued_ms, switches),
      .remedy = {kLeaveACore},
      .cost_ms = queued_ms,
      // With several threads, the delay of any one holds up all.
      .bound = run.threads(kDecode) > 1 ? kAtLeast : kAbout,
      .evidence = {{"run_queue_ms", queued_ms}, {"involuntary_switches", switches}}};
}

}  // namespace lmprof::analysis::findings
