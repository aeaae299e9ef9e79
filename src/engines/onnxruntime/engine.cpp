// Describes ONNX Runtime, with or without onnxruntime-genai.
#include "engines/engine.h"

namespace lmprof::engines::onnxruntime {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!program.has_slot("OrtGetApiBase") && !program.has_slot("OgaCreateGenerator"))
    return std::nullopt;
  return Outlook{"ONNX Runtime", "phases with token counts, and every node"};
}

std::optional<OpTraits> node_traits(std::string_view op, std::string_view /*node*/) {
  for (const char* part : {"MatMul", "Gemm", "Attention", "Conv", "MoE"}) {
    if (op.find(part) != std::string_view::npos) return OpTraits{.belongs_on_gpu = true};
  }
  return std::nullopt;
}

std::string advise(const Remedy& remedy, const Setup& /*setup*/) {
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
          .ops = {.traits_of = node_traits},
          .cpu_providers = {"CPU", "Azure"},
          .advise = advise};
}

}  // namespace lmprof::engines::onnxruntime
