// A GPU was meant to run the model, and some or all of it runs on the CPU.
#include <set>

#include "analysis/engines/ggml_ops.h"
#include "analysis/engines/llama_cpp.h"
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
    has_model_work =
        has_model_work || ggml::is_multiplication(kernel) || kernel.op == ggml::kFlashAttention;
    if (ggml::is_multiplication(kernel) && kernel.layer) layers.insert(*kernel.layer);
  }
};

}  // namespace

Result cpu_fallback(const Evidence& run) {
  const char* phase = run.phase(kDecode).tokens > 0 ? kDecode : kPrefill;
  Side host;
  Side device;
  for (const KernelTotal& kernel : run.totals.kernels) {
    // The embedding is looked up on the CPU by design.
    if (kernel.phase == phase && kernel.op != ggml::kLookup)
      (kernel.device == kHost ? host : device).add(kernel);
  }
  if (!host.has_model_work && !(device.ms > 0 && run.is_much(host.ms))) return std::nullopt;
  if (device.ms == 0) {
    if (!run.summary.gpus.empty() || !llama_cpp::asks_for_gpu(run.summary.recording.command))
      return std::nullopt;
    return Finding{
        .title = "Nothing ran on a GPU",
        .message = "The command asks for layers on a GPU, but every kernel ran on the CPU.",
        .advice =
            run.advise("See whether --list-devices shows the GPU. If not, this build lacks its "
                       "back end, or the driver is missing.",
                       "This build may lack the GPU's back end, or the driver is missing."),
        .cost_ms = host.ms,
        .bound = kAtMost,
        .evidence = {{"cpu_ms", host.ms}, {"gpu_ms", 0}},
        .paid_by = phase};
  }

  // Experts, or other single tensors, were put there on purpose.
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
      .advice = run.advise(
          top->first == ggml::kFlashAttention && host.layers.empty()
              ? "The GPU lacks this attention. Try " +
                    llama_cpp::other_attention_flag(run.summary.recording.command,
                                                    run.segment.properties) +
                    ", or -ctk f16 -ctv f16."
          : shares_layers ? "If memory allows, leave fewer tensors to the CPU with --n-cpu-moe or "
                            "-ot. Otherwise the GPU lacks their type."
                          : "Try -ngl 99, with a smaller -c or quantisation if memory is short.",
          "Choose types and ops that the GPU's back end has."),
      .cost_ms = host.ms,
      .bound = kAtMost,
      .evidence = {{"cpu_ms", host.ms}, {"gpu_ms", device.ms}, {"cpu_layers", host.layers.size()}},
      .paid_by = phase};
  if (knows_sizes) finding.evidence.emplace_back("copied_bytes", copied);
  if (!host.layers.empty() && !shares_layers &&
      ratio(device.layers_ms, device.layers.size()) > ratio(host.layers_ms, host.layers.size())) {
    finding.advice = fmt::format(
        "But a layer takes {:.1f} times as long on this GPU. Try the CPU alone{}.",
        ratio(device.layers_ms, device.layers.size()) / ratio(host.layers_ms, host.layers.size()),
        run.advise(" (-ngl 0)", ""));
  }
  return finding;
}

}  // namespace lmprof::analysis::findings
