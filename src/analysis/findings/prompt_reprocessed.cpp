// Finding: prompts share a prefix with earlier ones, and that prefix is evaluated again.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result prompt_reprocessed(const Evidence& run) {
  double repeated = 0;
  double cost_ms = 0;
  for (const Phase* phase : run.own_phases()) {
    for (const trace::SequenceTokens& part : phase->sequences) {
      repeated += part.repeated;
      cost_ms += phase->total_ms() * ratio(part.repeated, phase->tokens);
    }
  }
  if (repeated < 32 || !run.is_significant(cost_ms)) return std::nullopt;
  return Finding{
      .title = "Prompts are evaluated again",
      .message = fmt::format(
          "At least {:.0f} of {} prompt tokens had been evaluated before, in the same places.",
          repeated, run.phase(kPrefill).tokens),
      .remedy = {kPromptCache},
      .cost_ms = cost_ms,
      .evidence = {{"repeated_tokens", repeated}}};
}

}  // namespace lmprof::analysis::findings
