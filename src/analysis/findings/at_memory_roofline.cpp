// Decode reads the weights about as fast as memory can give them, so nothing is wrong.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result at_memory_roofline(const Evidence& run) {
  const PhaseTotal& decode = run.phase(kDecode);
  const Demand& demand = decode.demand;
  if (!run.summary.limits || !decode.best_tokens_per_second ||
      demand.memory_limit_ms < 0.7 * decode.total_ms)
    return std::nullopt;
  const double megabytes = ratio(demand.streamed_bytes, decode.tokens) / 1e6;
  const double rate = demand.streamed_bytes / decode.total_ms / 1e6;
  return Finding{.title = "Decode is as fast as memory allows",
                 .message = fmt::format(
                     "Each token reads {:.0f} MB of weights and cache, at {:.1f} GB/s. This "
                     "device's memory gives {:.1f} GB/s, which allows {:.1f} tokens/s.",
                     megabytes, rate, run.summary.limits->memory_gb_per_second,
                     *decode.best_tokens_per_second),
                 .advice =
                     "This speed is normal. Only fewer bytes a token help: a smaller quantisation, "
                     "speculation, or several sequences at once.",
                 .cost_ms = demand.memory_limit_ms,
                 .evidence = {{"megabytes_per_token", megabytes}, {"gigabytes_per_second", rate}}};
}

}  // namespace lmprof::analysis::findings
