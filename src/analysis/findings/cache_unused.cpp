// Finding: without a KV cache, each step evaluates all tokens so far again.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result cache_unused(const Evidence& run) {
  const PhaseTotal& decode = run.phase(kDecode);
  if (run.totals.drafts.offered > 0 || decode.tokens < 2 ||
      decode.evaluated_tokens < 4 * decode.tokens)
    return std::nullopt;
  const double cost_ms = decode_saved_ms(decode, static_cast<double>(decode.tokens));
  if (!run.is_significant(cost_ms)) return std::nullopt;
  return Finding{
      .title = "The KV cache is not used",
      .message = fmt::format(
          "Decode evaluated {} tokens to make {}: each step goes through the whole text again.",
          decode.evaluated_tokens, decode.tokens),
      .remedy = {kKvCache},
      .cost_ms = cost_ms,
      .bound = has_decode_limit(decode) ? kAbout : kAtMost,
      .evidence = {{"evaluated_tokens", decode.evaluated_tokens}, {"new_tokens", decode.tokens}}};
}

}  // namespace lmprof::analysis::findings
