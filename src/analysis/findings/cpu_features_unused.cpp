// Finding: the engine was built for an older processor than this one.
#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

bool has(const std::string& features, const std::string& feature) {
  return (" " + features + " ").find(" " + feature + " ") != std::string::npos;
}

}  // namespace

Result cpu_features_unused(const Evidence& run) {
  const std::string built = run.text(facts::kBuiltForFeatures);
  const std::string there = run.text(facts::kCpuFeatures);
  // AVX2 and dotprod matter most. Later extensions gain far less, and only for some types.
  const std::string missing = has(there, "avx2") ? "avx2" : "dotprod";
  if (built.empty() || !has(there, missing) || has(built, missing)) return std::nullopt;

  Roofline work;
  for (const KernelTotal& kernel : run.totals.kernels) {
    const bool makes_tokens =
        kernel.phase == kPrefill || kernel.phase == kDecode || kernel.phase == kMixed;
    if (makes_tokens && kernel.backend == "CPU" && traits_of(kernel).multiplies)
      work.add(kernel.roofline);
  }
  const double cost_ms = work.counted_ms - work.limit_ms.value_or(0);
  if (!run.is_significant(cost_ms) || work.percent_of_limit() > 50) return std::nullopt;
  const auto percent = work.percent_of_limit();
  return Finding{
      .title = "A build for an older CPU",
      .message = fmt::format("This CPU has {}, but the engine was built with {} only. Its "
                             "multiplications reach {:.1f} GFLOP/s{}.",
                             there, built, work.gflops_per_second(),
                             percent ? fmt::format(", {:.1f}% of their limit", *percent) : ""),
      .remedy = {kNativeBuild},
      .cost_ms = cost_ms,
      .bound = kAtMost,
      .evidence = {{"multiplications_ms", work.counted_ms},
                   {"gflops_per_second", work.gflops_per_second()}}};
}

}  // namespace lmprof::analysis::findings
