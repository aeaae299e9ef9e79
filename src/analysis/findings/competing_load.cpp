// Something else wants the cores that the engine runs on.
#include "analysis/findings/evidence.h"

namespace lmprof::analysis::findings {

Result competing_load(const Evidence& run) {
  // A software GPU's threads, or too many of the engine's own, would look the same.
  if (run.uses_gpu_in(kDecode) || run.threads(kDecode).value_or(kNever) > run.usable_cpus().first) return std::nullopt;
  const double decode_ms = run.phase(kDecode).total_ms;
  const double queued_ms = run.run_queue_ms(kDecode);
  if (!run.is_much(queued_ms) || queued_ms < 50) return std::nullopt;
  const double switches = total_of(run.totals.sensors, trace::quantities::kInvoluntarySwitches, kDecode).value_or(0);
  return Finding{
      .title = "Other work competes for the cores",
      .message = fmt::format("For {:.0f}% of decode, one of the engine's threads was ready to run but had no core. They were pushed off {:.0f} times.",
                             100 * ratio(queued_ms, decode_ms), switches),
      .advice = run.advise("Stop the other work (`top` shows it), or leave it a core with a smaller -t.",
                           "Stop the other work (`top` shows it), or leave it a core by using fewer threads."),
      .cost_ms = queued_ms,
      // With several threads, the delay of any one holds up all.
      .bound = run.threads(kDecode) > 1 ? kAtLeast : kAbout,
      .evidence = {{"run_queue_ms", queued_ms}, {"involuntary_switches", switches}}};
}

}  // namespace lmprof::analysis::findings
