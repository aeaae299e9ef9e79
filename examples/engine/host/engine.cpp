// Acme on the host. This folder goes to src/engines/acme.
#include "engines/engine.h"

namespace lmprof::engines::acme {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!program.has_slot("acme_eval")) return std::nullopt;
  return Outlook{"Acme", "phases with token counts, and every op"};
}

std::optional<Invocation> find_invocation(const Words& command) {
  return !command.empty() && command.front().ends_with("acme-generate")
             ? std::optional(Invocation())
             : std::nullopt;
}

// For the roofline. It reads each float of its weights once.
std::optional<OpCost> op_cost(const trace::Kernel& kernel, double /*positions*/,
                              const trace::Definitions& defined) {
  if (defined[kernel.op] != "acme_multiply" || kernel.inputs.empty()) return std::nullopt;
  double weights = 1;
  for (const std::uint64_t length : kernel.inputs[0].dims) weights *= static_cast<double>(length);
  const double bytes = 4 * weights;
  return OpCost{
      .flops = 2 * weights, .bytes = bytes, .streamed_bytes = bytes, .weight_bytes = bytes};
}

std::string advise(const Remedy& remedy, const Setup& /*setup*/) {
  return remedy.change == Change::kFewerCandidates ? "Try --candidates 40." : "";
}

std::vector<Parameter> parameters_for(Change change, const Setup& /*setup*/) {
  if (change != Change::kFewerCandidates) return {};
  return {{.name = "candidates", .flags = {"--candidates"}, .in_effect = "0", .values = {"40"}}};
}

}  // namespace

Engine describe() {
  return {.name = "Acme",
          .examine = examine,
          .find_invocation = find_invocation,
          .number_flags = {"--candidates"},
          .ops = {.cost_of = op_cost},
          .advise = advise,
          .parameters_for = parameters_for};
}

}  // namespace lmprof::engines::acme
