// Finding: a small batch size cuts prompts into pieces that are too short to run fast. The
// neighbouring case of one short prompt is in batch_cliff.cpp.
#include <cmath>

#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {

Result small_batches(const Evidence& run) {
  const PhaseTotal& prefill = run.phase(kPrefill);
  // A program may also cut its prompts by itself.
  const double size = std::min(
      run.largest_batch(), std::ceil(ratio(static_cast<double>(prefill.tokens), prefill.count)));
  const double blas_from = run.number(facts::kSmallestBlasBatch).value_or(0);
  const auto prompts = run.rows.requests;
  if (size > 31 || ratio(static_cast<double>(prefill.tokens), prompts) < std::max(4 * size, 48.0) ||
      !run.summary.limits || run.is_toy() || run.uses_gpu_in(kPrefill))
    return std::nullopt;

  // The shares of the peak that large batches reach: `scripts/bench advice` checks the first.
  constexpr double kOfFloatsOnBlas = 0.35;
  constexpr double kOfOwnArithmetic = 0.15;
  double short_ms = 0;
  double large_ms = 0;
  for (const auto& [phase, sum, one, is_on_blas] : run.multiplications()) {
    if (phase != kPrefill || sum->part == engines::Part::kHead) continue;
    const Roof& roof = sum->roofline.roof;
    const double gops = blas_from > 0
                            ? kOfFloatsOnBlas * roof.float_gflops
                            : kOfOwnArithmetic * (one.arithmetic == engines::Arithmetic::kBytes
                                                      ? roof.int8_gops
                                                      : 4 * roof.float_gflops);
    short_ms += sum->total_ms;
    large_ms += gops > 0 ? sum->roofline.flops / gops / 1e6 : sum->total_ms;
  }
  if (short_ms < 1.5 * large_ms || !run.is_significant(short_ms - large_ms)) return std::nullopt;
  return Finding{
      .title = "Prompts are cut into small batches",
      .message = fmt::format(
          "{} prompt tokens went in batches of {:g}, whose multiplications took {}. Each batch "
          "reads all weights{}.",
          prefill.tokens, size, time_text(short_ms),
          blas_from > 0 ? fmt::format(", and BLAS takes over only from {:g} tokens", blas_from)
                        : ""),
      .remedy = {kLargerBatches},
      .cost_ms = short_ms - large_ms,
      .bound = blas_from > 0 ? kAbout : kAtMost,
      .evidence = {{"batch_tokens", size}, {"multiplications_ms", short_ms}}};
}

}  // namespace lmprof::analysis::findings
