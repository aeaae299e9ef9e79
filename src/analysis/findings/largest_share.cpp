// Finding: a large share of the wait is avoidable by the account, and no rule names its cause.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result largest_share(const Evidence& run, const std::vector<Finding>& found) {
  const Account& account = run.summary.account;
  const double wait_ms = account.stages.total_ms() - account.stages[Stage::kStartUp];
  for (const Avoidable& share : account.avoidable) {
    if (share.ms < wait_ms / 4 || share.ms < 500) break;
    // Any rule that claims as much is taken to be about the same time.
    double claimed_ms = 0;
    bool is_explained = false;
    for (const Finding& finding : found) {
      is_explained |= share.is_explained_by(finding.id);
      // This one says only that nothing is wrong.
      if (finding.id != "at-memory-roofline" &&
          (share.loses == Loses::kSpeed || finding.id != "cpu-features-unused"))
        claimed_ms += finding.cost_ms;
    }
    if (share.is_usual || is_explained || claimed_ms > 0.6 * share.ms) continue;
    // By Loses.
    constexpr std::array kAdvice = {"See whether that work is needed, or can be done once.",
                                    "Another type, setting or build may avoid it. `lmprof report "
                                    "--by kernel` has the modules and shapes.",
                                    "Give the engine less to do at once, or more of the device."};
    return Finding{.title = "Much goes to " + share.what,
                   .message = share.evidence,
                   .advice = share.is_explained_by("model-reloaded")
                                 ? engines::usual_advice({kKeepLoaded})
                                 : kAdvice.at(static_cast<std::size_t>(share.loses)),
                   .cost_ms = share.ms,
                   .bound = kAtMost,
                   .evidence = {{"wait_ms", account.stages.total_ms()}}};
  }
  return std::nullopt;
}

}  // namespace lmprof::analysis::findings
