#include "analysis/totals/roofline.h"

#include "analysis/engines/ggml_ops.h"

namespace lmprof::analysis {
namespace {

double peak_gops(const Limits& limits, ggml::Arithmetic arithmetic) {
  // Some cores do twice as much with half the width, and a limit must hold for those too.
  if (arithmetic == ggml::Arithmetic::kHalf) return 2 * limits.float_gflops;
  return arithmetic == ggml::Arithmetic::kBytes ? std::max(limits.int8_gops, limits.float_gflops)
                                                : limits.float_gflops;
}

}  // namespace

std::optional<Limits> limits_of(const Properties& recording) {
  const auto number = [&](const char* key) {
    return static_cast<double>(number_of(recording, std::string("limits.") + key).value_or(0));
  };
  const Limits limits{number("memory_mb_per_second") / 1000, number("float_mflops") / 1000,
                      number("int8_mops") / 1000, number("cache_bytes"),
                      number_of(recording, "limits.cores").value_or(0)};
  return limits.memory_gb_per_second > 0 && limits.float_gflops > 0 && limits.cores > 0
             ? std::optional(limits)
             : std::nullopt;
}

void add_demands(KernelTotals::Sums& sums, const std::optional<Limits>& limits,
                 const std::deque<Phase>& phases, const trace::Definitions& defined) {
  std::map<Bucket, double> streamed;
  for (auto& [key, sum] : sums) {
    const trace::Kernel& kernel = defined[key.second];
    const auto runs = static_cast<double>(sum.count);
    const std::optional<ggml::OpDemand> one =
        defined[kernel.device] == kHost ? ggml::demand_of(kernel, sum.depth_sum / runs, defined)
                                        : std::nullopt;
    if (!one) continue;
    sum.demand = {one->flops * runs, one->bytes * runs, one->streamed_bytes * runs, sum.total_ms};
    if (limits) sum.demand.limit_ms = sum.demand.flops / peak_gops(*limits, one->arithmetic) / 1e6;
    streamed[key.first] += sum.demand.streamed_bytes;
  }
  if (!limits) return;

  // From one batch to the next, the cache saves this much of what is streamed, and no more.
  std::map<Bucket, double> cached;
  for (const Phase& phase : phases) {
    if (phase.is_evaluation())
      cached[{phase.segment, label_of(phase, defined)}] += limits->cache_bytes;
  }
  for (auto& [key, sum] : sums) {
    Demand& demand = sum.demand;
    if (demand.streamed_bytes == 0 || !key.first.phase) continue;
    const double uncached = std::max(0.0, 1 - cached[key.first] / streamed[key.first]);
    const double memory_ms = demand.streamed_bytes * uncached / limits->memory_gb_per_second / 1e6;
    if (memory_ms > demand.limit_ms) demand.limit_ms = demand.memory_limit_ms = memory_ms;
  }
}

void add_phase_demands(Totals& totals) {
  for (PhaseTotal& phase : totals.phases) {
    double all_ms = 0;
    bool is_on_host = true;
    for (const KernelTotal& kernel : totals.kernels) {
      if (kernel.phase != phase.name) continue;
      phase.demand.add(kernel.demand);
      all_ms += kernel.total_ms;
      is_on_host = is_on_host && kernel.device == kHost;
    }
    const bool is_covered = is_on_host && !phase.estimated &&
                            phase.demand.counted_ms >= 0.9 * all_ms &&
                            phase.split.unobserved_ms <= phase.total_ms / 100;
    // The limits are a little short themselves. One that was beaten by more is none: the engine has
    // units, such as AMX, that were not measured.
    const double limit_ms = phase.demand.limit_ms.value_or(0);
    if (is_covered && phase.tokens > 0 && limit_ms > 0 && limit_ms <= 1.15 * phase.total_ms)
      phase.best_tokens_per_second =
          static_cast<double>(phase.tokens) * 1000 / std::min(limit_ms, phase.total_ms);
  }
}

}  // namespace lmprof::analysis
