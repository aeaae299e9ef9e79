// Findings: much time goes to tokens that nobody gets. The account has counted them.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {
namespace {

Result from_account(const Evidence& run, const char* id, Finding finding) {
  for (const Avoidable& share : run.summary.account.avoidable) {
    if (!share.is_explained_by(id) || share.ms < run.busy_ms / 5 || share.ms < 100) continue;
    finding.message = share.evidence;
    finding.cost_ms = share.ms;
    finding.evidence = {{"model_ms", run.busy_ms}};
    return finding;
  }
  return std::nullopt;
}

}  // namespace

Result padding(const Evidence& run) {
  return from_account(run, "padding", {.title = "Padding is computed", .remedy = {kLessPadding}});
}

Result past_the_end(const Evidence& run) {
  return from_account(run, "past-the-end",
                      {.title = "Answers go on past their end", .remedy = {kStopAtEnd}});
}

Result beam_search(const Evidence& run) {
  return from_account(run, "beam-search",
                      {.title = "Several beams for each answer",
                       .remedy = {kOneBeam},
                       .bound = has_decode_limit(run.phase(kDecode)) ? kAbout : kAtMost});
}

}  // namespace lmprof::analysis::findings
