// The cpu-fallback finding for an engine with execution providers, such as ONNX Runtime, which
// gives the CPU every node that no other provider takes.
#include <set>

#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

// The first provider in a list such as "Azure, CUDA, CPU" that is meant to take the model off the
// CPU.
std::string accelerator_among(const std::string& providers, const engines::Engine& engine) {
  for (std::size_t begin = 0; begin < providers.size();) {
    const std::size_t end = std::min(providers.find(", ", begin), providers.size());
    std::string name = providers.substr(begin, end - begin);
    if (std::ranges::count(engine.cpu_providers, name) == 0) return name;
    begin = end + 2;
  }
  return "";
}

}  // namespace

Result provider_fallback(const Evidence& run) {
  const char* phase = run.phase(kDecode).tokens > 0    ? kDecode
                      : run.phase(kPrefill).tokens > 0 ? kPrefill
                                                       : kEvaluate;
  std::map<std::string, double> op_ms;
  std::set<std::string> nodes;
  std::string other;
  bool has_accelerator = false;
  double cpu_ms = 0;
  for (const KernelTotal& kernel : run.totals.kernels) {
    // A device's work may be one span without an op.
    const bool is_devices_span = kernel.opaque && kernel.device != kHost;
    if (kernel.phase != phase || (!kernel.op && !is_devices_span) ||
        traits_of(kernel).looks_up_embeddings)
      continue;
    if (std::ranges::count(run.engine.cpu_providers, kernel.backend) == 0) {
      other = kernel.backend;
      has_accelerator = has_accelerator || kernel.device != kHost;
      continue;
    }
    nodes.insert(kernel.name);
    op_ms[kernel.op.value_or(kernel.name)] += kernel.total_ms;
    cpu_ms += kernel.total_ms;
  }
  if (nodes.empty()) return std::nullopt;
  Finding finding{.cost_ms = cpu_ms,
                  .bound = kAtMost,
                  .evidence = {{"cpu_ms", cpu_ms}, {"cpu_nodes", nodes.size()}},
                  .paid_by = phase};
  if (other.empty()) {
    const std::string asked = accelerator_among(run.text(facts::kProviders), run.engine);
    if (asked.empty()) return std::nullopt;
    finding.title = "Nothing ran on " + asked;
    finding.message = fmt::format(
        "The session asks for the {} execution provider, but every node ran on the CPU's.", asked);
    finding.remedy = {kGetGpuBackend};
    return finding;
  }

  // Arithmetic on shapes and masks is left to the CPU by design.
  if (!run.is_significant(cpu_ms))
    std::erase_if(op_ms,
                  [](const auto& op) { return !engines::traits_of(op.first).belongs_on_gpu; });
  if (!has_accelerator || op_ms.empty()) return std::nullopt;
  const auto top = std::ranges::max_element(op_ms, {}, [](const auto& op) { return op.second; });
  finding.title = "Part of the model runs on the CPU";
  finding.message = fmt::format("In {}, {} leaves {} nodes to the CPU, with most time in {}.",
                                phase, other, nodes.size(), top->first);
  finding.advice = fmt::format(
      "`--by kernel` names them. Export the model with ops and types that {} has.", other);
  return finding;
}

}  // namespace lmprof::analysis::findings
