// Finding: cores stand idle that could take a share of the multiplications and attention.
#include "analysis/findings/checks.h"
#include "analysis/totals/roofs.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

double idle_cores_in(const Evidence& run, const char* phase) {
  const std::vector<Interval>& times = run.times_throughout({&phase, 1});
  for (const SensorTotal& sensor : run.sensors.over(times)) {
    if (sensor.quantity == trace::quantities::kIdleTime.name)
      return ratio(sensor.total.value_or(0), covered_length(times) / kNsPerMs);
  }
  return 0;
}

}  // namespace

Result too_few_threads(const Evidence& run) {
  const double cpus = std::floor(run.usable_cpus().first);
  // Little cores would hold the others up.
  if (!run.summary.limits || run.is_toy() || cpus > 1e6 ||
      run.text(facts::kClusters).find(';') != std::string::npos)
    return std::nullopt;
  const Limits& limits = *run.summary.limits;
  const double model_bytes = run.number(facts::kModelBytes).value_or(kNever);
  const Roof all = roofs_for(limits, static_cast<std::int64_t>(cpus), model_bytes).lowest;
  double cost_ms = 0;
  double threads = cpus;
  for (const char* name : {kPrefill, kDecode}) {
    const double own = run.threads(name).value_or(kNever);
    if (own >= cpus || own < 1 || run.uses_gpu_in(name) ||
        idle_cores_in(run, name) < 0.6 * (cpus - own))
      continue;
    // Two hardware threads of one core do little more than one, which the measured peaks show.
    const Roof some = roofs_for(limits, static_cast<std::int64_t>(own), model_bytes).lowest;
    const double gain =
        limits.one_core ? std::min(cpus / own, all.float_gflops / some.float_gflops) : cpus / own;
    constexpr double kOfBandwidth = 0.9;
    for (const auto& [phase, sum, one, is_on_blas] : run.multiplications()) {
      const double reading_ms =
          sum->roofline.streamed_bytes / (kOfBandwidth * all.gb_per_second) / 1e6;
      if (phase == name && !is_on_blas)
        cost_ms += std::max(0.0, sum->total_ms - std::max(sum->total_ms / gain, reading_ms));
    }
    // Attention is shared out by heads, and its cache is small beside the weights.
    cost_ms += (1 - 1 / gain) * run.kernels_ms([&](const KernelTotal& kernel) {
      return kernel.phase == name && kernel.backend != "BLAS" && traits_of(kernel).attends;
    });
    threads = std::min(threads, own);
  }
  if (cost_ms < run.busy_ms / 5 || cost_ms < 100) return std::nullopt;
  return Finding{
      .title = "Cores stand idle",
      .message = fmt::format(
          "The engine runs {:g} thread{}, and may use {:g} CPUs. The others were mostly idle.",
          threads, threads == 1 ? "" : "s", cpus),
      .remedy = {kMoreThreads, static_cast<int>(cpus)},
      .cost_ms = cost_ms,
      // Barriers, and what one thread does alone, keep an engine from scaling as the peaks do.
      .bound = kAtMost,
      .evidence = {{"threads", threads}, {"usable_cpus", cpus}}};
}

}  // namespace lmprof::analysis::findings
