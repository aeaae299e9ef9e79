// Describes ONNX Runtime, with or without onnxruntime-genai.
#include "engines/engine.h"

#include <set>

#include "engines/dense.h"

namespace lmprof::engines::onnxruntime {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!program.has_slot("OrtGetApiBase") && !program.has_slot("OgaCreateGenerator"))
    return std::nullopt;
  return Outlook{"ONNX Runtime", "phases with token counts, and every node"};
}

std::optional<OpTraits> node_traits(std::string_view op, std::string_view /*node*/) {
  for (const char* part : {"MatMul", "Gemm", "Attention", "Conv", "MoE"}) {
    if (op.find(part) == std::string_view::npos) continue;
    const bool attends = op.ends_with("Attention");
    return OpTraits{.multiplies = !attends, .attends = attends, .belongs_on_gpu = true};
  }
  return std::nullopt;
}

// The profile leaves out weights that the runtime has packed, so their shape comes from the output.
// The width of quantised ones is not known.
std::optional<OpCost> node_cost(const trace::Kernel& kernel, double /*positions*/,
                                const trace::Definitions& defined) {
  static const std::set<std::string> kElementwise = {"Add",
                                                     "Div",
                                                     "FastGelu",
                                                     "Gelu",
                                                     "LayerNormalization",
                                                     "Mul",
                                                     "QuickGelu",
                                                     "Relu",
                                                     "Sigmoid",
                                                     "SimplifiedLayerNormalization",
                                                     "SkipLayerNormalization",
                                                     "SkipSimplifiedLayerNormalization",
                                                     "Softmax",
                                                     "Sub",
                                                     "Tanh"};
  const std::string& op = defined[kernel.op];
  if (kernel.inputs.empty() || kernel.output.dims.empty()) return std::nullopt;
  if (kElementwise.contains(op)) return elementwise_cost(kernel, defined);
  const bool has_weights = kernel.inputs.size() == 1 || kernel.inputs[1].dims.size() <= 2;
  if ((op != "MatMul" && op != "Gemm") || !has_weights) return std::nullopt;
  return projection_cost(kernel.inputs[0], static_cast<double>(kernel.output.dims[0]), defined);
}

std::string advise(const Remedy& remedy, const Setup& /*setup*/) {
  if (remedy.change == Change::kMoreThreads || remedy.change == Change::kFewerThreads)
    return "Try intra_op_num_threads = " + std::to_string(remedy.threads) + ".";
  if (remedy.change != Change::kGetGpuBackend) return {};
  return "See whether onnxruntime.get_available_providers() lists it. If not, install the package "
         "that has it. If so, its libraries did not load, or it has none of the model's ops.";
}

}  // namespace

Engine describe() {
  return {.name = "ONNX Runtime",
          .is_seen_in_python = true,
          .is_seen_through_library = true,
          .examine = examine,
          .ops = {.traits_of = node_traits, .cost_of = node_cost},
          .cpu_providers = {"CPU", "Azure"},
          .advise = advise};
}

}  // namespace lmprof::engines::onnxruntime
