// Finding: decode reads the weights about as fast as memory can give them, so nothing is wrong.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {
namespace {

constexpr char kAtRooflineTitle[] = "Decode is as fast as memory allows";
constexpr char kOnlyFewerBytes[] =
    "This speed is normal. Only fewer bytes per token help: a smaller quantisation, "
    "speculation, or several sequences at once.";
constexpr double kNearRoofline = 0.7;

Result at_roofline_of_gpu(const PhaseTotal& decode) {
  const Roofline& roofline = decode.gpu_roofline;
  // Weights that the CPU reads would be faster on the GPU.
  if (!decode.best_tokens_per_second || decode.roofline.streamed_bytes > 0 ||
      roofline.memory_limit_ms < kNearRoofline * decode.total_ms)
    return std::nullopt;
  const double megabytes = ratio(roofline.streamed_bytes, decode.tokens) / 1e6;
  const double rate = roofline.streamed_bytes / decode.total_ms / 1e6;
  return Finding{.title = kAtRooflineTitle,
                 .message = fmt::format(
                     "Each token reads {:.0f} MB of weights and cache, at {:.1f} GB/s. The "
                     "GPU's memory gives up to {:.1f} GB/s.",
                     megabytes, rate, roofline.streamed_bytes / roofline.memory_limit_ms / 1e6),
                 .advice = kOnlyFewerBytes,
                 .cost_ms = roofline.memory_limit_ms,
                 .evidence = {{"megabytes_per_token", megabytes}, {"gigabytes_per_second", rate}}};
}

}  // namespace

Result at_memory_roofline(const Evidence& run) {
  const PhaseTotal& decode = run.phase(kDecode);
  if (run.uses_gpu_in(kDecode)) return at_roofline_of_gpu(decode);
  const Roofline& roofline = decode.roofline;
  // The measured bandwidth may be a little low. If decode beat it by more, it explains nothing.
  const double share = ratio(roofline.memory_limit_ms, decode.total_ms);
  if (share < kNearRoofline || share > 1.15 || decode.tokens == 0 || decode.estimated)
    return std::nullopt;
  const std::int64_t cores = roofline.roof.cores;
  const bool has_spare_cores = run.summary.limits && run.summary.limits->memory_gb_per_second >
                                                         1.15 * roofline.roof.gb_per_second;
  const double megabytes = ratio(roofline.streamed_bytes, decode.tokens) / 1e6;
  const double rate = roofline.streamed_bytes / decode.total_ms / 1e6;
  return Finding{
      .title = kAtRooflineTitle,
      .message = fmt::format(
          "Each token reads {:.0f} MB of weights and cache, at {:.1f} GB/s. On {} core{}, "
          "a model of this size streams at {:.1f} GB/s.",
          megabytes, rate, cores, cores == 1 ? "" : "s", roofline.roof.gb_per_second),
      .advice = has_spare_cores
                    ? "This speed is normal for so few threads. More of them can read faster."
                    : kOnlyFewerBytes,
      .cost_ms = std::min(roofline.memory_limit_ms, decode.total_ms),
      .evidence = {{"megabytes_per_token", megabytes}, {"gigabytes_per_second", rate}}};
}

}  // namespace lmprof::analysis::findings
