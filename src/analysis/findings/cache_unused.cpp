// Finding: without a KV cache, each step evaluates all tokens so far again.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result cache_unused(const Evidence& run) {
  const PhaseTotal& decode = run.phase(kDecode);
  if (run.totals.drafts.offered > 0 || decode.tokens < 2 ||
      decode.evaluated_tokens < 4 * decode.tokens)
    return std::nullopt;
  // A step of one token still reads all weights, at about this share of the peak, and does all
  // that lies between the ops.
  constexpr double kShareOfPeak = 0.65;
  const Roofline& roofline = decode.roofline;
  const bool is_known = roofline.limit_ms && roofline.roof.gb_per_second > 0 &&
                        roofline.counted_ms > decode.split.kernels_ms / 2;
  double needed_ms =
      decode.split.host_ms +
      decode.total_ms * ratio(static_cast<double>(decode.tokens), decode.evaluated_tokens);
  if (is_known)
    needed_ms += roofline.streamed_bytes / (kShareOfPeak * roofline.roof.gb_per_second) / 1e6;
  const double cost_ms = decode.total_ms - needed_ms;
  if (!run.is_significant(cost_ms)) return std::nullopt;
  return Finding{
      .title = "The KV cache is not used",
      .message = fmt::format(
          "Decode evaluated {} tokens to make {}: each step goes through the whole text again.",
          decode.evaluated_tokens, decode.tokens),
      .remedy = {kKvCache},
      .cost_ms = cost_ms,
      .bound = is_known ? kAbout : kAtMost,
      .evidence = {{"evaluated_tokens", decode.evaluated_tokens}, {"new_tokens", decode.tokens}}};
}

}  // namespace lmprof::analysis::findings
