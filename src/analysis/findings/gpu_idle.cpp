// Finding: the GPU has the model, but spends much of each token waiting for the host.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result gpu_idle(const Evidence& run) {
  const PhaseTotal& decode = run.phase(kDecode);
  const GpuUse* gpu = nullptr;
  for (const GpuUse& use : run.totals.gpu_use) {
    if (use.phase != kDecode || use.kernels == 0) continue;
    if (gpu != nullptr) return std::nullopt;  // GPUs that share the layers take turns
    gpu = &use;
  }
  if (gpu == nullptr || !gpu->idle_ms || decode.count < 4 || decode.estimated) return std::nullopt;
  // Kernels on the CPU and builds of GPU programs have findings of their own.
  double explained_ms = run.kernels_ms(
      [](const KernelTotal& kernel) { return kernel.phase == kDecode && kernel.device == kHost; });
  for (const NamedTotal& step : decode.steps)
    explained_ms += step.name == kGpuBuilds ? step.total_ms : 0;
  // About what it costs lmprof and the driver to time a launch. An unprofiled run doesn't pay it.
  constexpr double kTimingMs = 0.001;
  explained_ms += kTimingMs * static_cast<double>(gpu->kernels);
  const double in_decode_ms = std::max(0.0, *gpu->idle_ms - explained_ms);
  const double between_ms = run.phase(kSampling).total_ms + run.phase(kDetokenize).total_ms;
  const double idle_ms = in_decode_ms + between_ms;
  const double percent = 100 * idle_ms / (decode.total_ms + between_ms);
  if (percent < 30 || !run.is_significant(idle_ms)) return std::nullopt;

  const double kernels = ratio(static_cast<double>(gpu->kernels), decode.count);
  std::string clock;
  for (const SensorTotal& sensor : run.totals.sensors) {
    if (sensor.quantity == trace::quantities::kGpuFrequency.name && sensor.phase == kDecode &&
        sensor.mean && sensor.max && *sensor.mean < 0.9 * *sensor.max)
      clock = fmt::format(" Its clock averaged {:.0f} of {:.0f} MHz.", *sensor.mean, *sensor.max);
  }
  return Finding{
      .title = "The GPU waits for the host",
      .message = fmt::format("The GPU is idle for {:.0f}% of a step: {:.2f} ms around its {:.0f} "
                             "kernels, which average {:.0f} us{}.{}",
                             percent, ratio(in_decode_ms, decode.count), kernels,
                             1000 * ratio(gpu->busy_ms, gpu->kernels),
                             between_ms > 0 ? fmt::format(", and {:.2f} ms while the host samples",
                                                          ratio(between_ms, decode.count))
                                            : "",
                             clock),
      .remedy = {kLargerGpuWork},
      .cost_ms = idle_ms,
      .bound = kAtMost,
      .evidence = {{"idle_percent", percent}, {"kernels_per_step", kernels}}};
}

}  // namespace lmprof::analysis::findings
