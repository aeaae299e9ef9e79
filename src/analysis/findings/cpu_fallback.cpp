// Finding: a GPU was meant to run the model, and some or all of it runs on the CPU.
#include <set>

#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {
namespace {

struct Side {
  double ms = 0;
  double layers_ms = 0;
  bool has_model_work = false;
  std::set<std::int32_t> layers;  // whose multiplications it runs
  std::map<std::string, double> op_ms;

  void add(const KernelTotal& kernel) {
    ms += kernel.total_ms;
    layers_ms += kernel.layer ? kernel.total_ms : 0;
    op_ms[kernel.op.value_or(kernel.name)] += kernel.total_ms;
    const engines::OpTraits traits = traits_of(kernel);
    has_model_work = has_model_work || traits.belongs_on_gpu;
    if (traits.multiplies && kernel.layer) layers.insert(*kernel.layer);
  }
};

}  // namespace

Result cpu_fallback(const Evidence& run) {
  if (!run.engine.cpu_providers.empty()) return provider_fallback(run);
  const char* phase = run.phase(kDecode).tokens > 0 ? kDecode : kPrefill;
  Side host;
  Side device;
  for (const KernelTotal& kernel : run.totals.kernels) {
    if (kernel.phase == phase && !traits_of(kernel).looks_up_embeddings)
      (kernel.device == kHost ? host : device).add(kernel);
  }
  if (!host.has_model_work && !(device.ms > 0 && run.is_significant(host.ms))) return std::nullopt;
  if (device.ms == 0) {
    const auto asks_for_gpu = run.engine.asks_for_gpu;
    if (!run.summary.gpus.empty() || asks_for_gpu == nullptr ||
        !asks_for_gpu(run.summary.recording.command))
      return std::nullopt;
    return Finding{
        .title = "Nothing ran on a GPU",
        .message = "The command asks for layers on a GPU, but every kernel ran on the CPU.",
        .remedy = {kGetGpuBackend},
        .cost_ms = host.ms,
        .bound = kAtMost,
        .evidence = {{"cpu_ms", host.ms}, {"gpu_ms", 0}},
        .paid_by = phase};
  }

  // A layer runs on both sides if experts, or other single tensors, were put on the CPU on purpose.
  const bool shares_layers = std::erase_if(host.layers, [&](std::int32_t layer) {
                               return device.layers.contains(layer);
                             }) > 0;
  double copied = 0;
  bool knows_sizes = true;
  for (const GpuUse& use : run.totals.gpu_use) {
    if (use.phase != phase) continue;
    copied += static_cast<double>(use.transfers.bytes);
    knows_sizes = knows_sizes && use.transfers.known_bytes();
  }
  const std::uint64_t tokens = run.phase(phase).tokens;
  const auto top = std::max_element(
      host.op_ms.begin(), host.op_ms.end(),
      [](const auto& left, const auto& right) { return left.second < right.second; });
  Finding finding{
      .title = "Part of the model runs on the CPU",
      .message = fmt::format(
          "In {}, the CPU runs {}, mostly {}, for {:.2f} ms a token. The GPU takes "
          "{:.2f} ms{}.",
          phase,
          host.layers.empty() ? "ops in between the GPU's"
                              : fmt::format("{} whole layers", host.layers.size()),
          top->first, ratio(host.ms, tokens), ratio(device.ms, tokens),
          knows_sizes ? fmt::format(", and {:.0f} KiB are copied", ratio(copied, tokens) / 1024)
                      : ""),
      .remedy = {engines::traits_of(top->first).is_fused_attention && host.layers.empty()
                     ? kOtherAttention
                 : shares_layers ? kFewerTensorsOnCpu
                                 : kMoreOnGpu},
      .cost_ms = host.ms,
      .bound = kAtMost,
      .evidence = {{"cpu_ms", host.ms}, {"gpu_ms", device.ms}, {"cpu_layers", host.layers.size()}},
      .paid_by = phase};
  if (knows_sizes) finding.evidence.emplace_back("copied_bytes", copied);
  if (!host.layers.empty() && !shares_layers &&
      ratio(device.layers_ms, device.layers.size()) > ratio(host.layers_ms, host.layers.size())) {
    finding.advice = fmt::format(
        "But a layer takes {:.1f} times as long on this GPU.",
        ratio(device.layers_ms, device.layers.size()) / ratio(host.layers_ms, host.layers.size()));
    finding.remedy = {kCpuOnly};
  }
  return finding;
}

}  // namespace lmprof::analysis::findings
