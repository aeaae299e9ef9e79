// Finding: a prompt is just too short for the BLAS back end, which would have been much faster.
#include "analysis/findings/checks.h"
#include "analysis/settings.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {

namespace {

// The work of BLAS in all segments. It is faster on large batches, so only those near the threshold
// predict its speed there.
const Roofline& blas_near(double threshold, const Evidence& run) {
  const auto [known, is_new] = run.whole.blas_by_threshold.try_emplace(threshold);
  if (!is_new) return known->second;
  for (const auto& [key, sum] : run.sums) {
    const trace::Kernel& kernel = run.defined[key.second];
    const bool is_alike = kernel.output.dims.size() == 2 &&
                          static_cast<double>(kernel.output.dims[1]) < 2 * threshold;
    if (run.defined[kernel.backend] == "BLAS" && is_alike) known->second.add(sum.roofline);
  }
  return known->second;
}

}  // namespace

Result batch_cliff(const Evidence& run) {
  const double threshold = run.number(facts::kSmallestBlasBatch).value_or(0);
  const bool is_cut = run.largest_batch() < threshold &&
                      !is_cut_to_context(run.segment.properties, facts::kMicroBatchSize);
  if (threshold == 0 || is_cut || run.uses_gpu_in(kPrefill)) return std::nullopt;
  double short_ms = 0;
  double flops_at_threshold = 0;
  double longest_batch = 0;
  for (const auto& [key, sum] : sums_of_segment(run.sums, run.segment.number)) {
    const trace::Kernel& kernel = run.defined[key.second];
    if (key.first != Bucket{run.segment.number, kPrefill} ||
        !engines::traits_of(run.defined[kernel.op]).multiplies ||
        run.defined[kernel.backend] != "CPU" || kernel.output.dims.size() != 2 ||
        !sum.roofline.is_known())
      continue;
    const auto batch = static_cast<double>(kernel.output.dims[1]);
    if (batch >= threshold || batch < threshold / 2) continue;
    short_ms += sum.total_ms;
    flops_at_threshold += sum.roofline.flops * threshold / batch;
    longest_batch = std::max(longest_batch, batch);
  }
  if (!run.is_significant(short_ms)) return std::nullopt;

  const Roofline& blas = blas_near(threshold, run);
  if (!blas.is_known() && !run.summary.limits) return std::nullopt;
  // A batch this small must first turn every weight into a float, and gets only a part of the peak.
  constexpr double kShareOfPeak = 0.2;
  const double blas_gflops = blas.is_known() ? blas.gflops_per_second()
                                             : kShareOfPeak * run.summary.limits->float_gflops *
                                                   run.share_of_cores(kPrefill);
  const double blas_ms = flops_at_threshold / blas_gflops / 1e6;
  if (short_ms < 2.5 * blas_ms || !run.is_significant(short_ms - blas_ms)) return std::nullopt;
  return Finding{
      .title = "A batch just too short for BLAS",
      .message = fmt::format(
          "Batches of up to {:g} tokens took {:.0f} ms in multiplications. From {:g} tokens on, "
          "the engine hands those to BLAS, which {} about {:.0f} ms.",
          longest_batch, short_ms, threshold,
          blas.is_known() ? "at its speed in this run would take" : "should take", blas_ms),
      .advice = fmt::format("Lengthen the prompt to {:g} tokens, or use a build for this CPU, "
                            "which has no such cliff.",
                            threshold),
      .cost_ms = short_ms - blas_ms,
      .evidence = {{"batch_tokens", longest_batch},
                   {"smallest_blas_batch", threshold},
                   {"multiplications_ms", short_ms}}};
}

}  // namespace lmprof::analysis::findings
