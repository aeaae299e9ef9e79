// Finding: prompts share text with earlier ones, and that text is evaluated again.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result prompt_reprocessed(const Evidence& run) {
  double in_place = 0;
  double anywhere = 0;
  double cost_ms = 0;
  for (const Phase* phase : run.own_phases()) {
    for (const trace::SequenceTokens& part : phase->sequences) {
      const double seen = repeated_tokens(part);
      in_place += part.repeated;
      anywhere += seen;
      cost_ms += phase->total_ms() * ratio(seen, phase->tokens);
    }
  }
  if (anywhere < 32 || !run.is_significant(cost_ms)) return std::nullopt;
  const bool has_moved = in_place < anywhere / 2;
  const std::uint64_t tokens = run.phase(kPrefill).tokens;
  return Finding{.title = "Prompts are evaluated again",
                 .message = has_moved ? fmt::format("About {:.0f} of {} prompt tokens had been "
                                                    "evaluated before, as part of other prompts.",
                                                    anywhere, tokens)
                                      : fmt::format("At least {:.0f} of {} prompt tokens had been "
                                                    "evaluated before, in the same places.",
                                                    in_place, tokens),
                 .remedy = {has_moved ? kStableStart : kPromptCache},
                 .cost_ms = cost_ms,
                 .evidence = {{"repeated_tokens", has_moved ? anywhere : in_place}}};
}

}  // namespace lmprof::analysis::findings
