// Finding: the model runs as it would for training, with dropout or with autograd's records.
#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

Result dropout(const Evidence& run) {
  const double cost_ms = run.kernels_ms([](const KernelTotal& kernel) {
    return kernel.phase && about_phase(*kernel.phase).makes_output &&
           traits_of(kernel).is_for_training;
  });
  if (!run.is_significant(cost_ms) || cost_ms < 100) return std::nullopt;
  return Finding{
      .title = "The model is in training mode",
      .message = fmt::format("Dropout takes {}, and makes the output random.", time_text(cost_ms)),
      .remedy = {kEvaluationMode},
      .cost_ms = cost_ms,
      .bound = kAtLeast,
      .evidence = {{"dropout_ms", cost_ms}}};
}

// Autograd keeps its books between the ops, and gives each of them fresh memory to write to. The
// arithmetic stays the same, and the rest takes about twice as long: `scripts/bench advice` checks
// it.
Result gradients(const Evidence& run) {
  std::vector<const char*> phases;
  // An embedding model has no segment, and generate() turns autograd off.
  if (text_of(run.summary.recording.properties, facts::kGradients) == "on") phases = {kEmbed};
  if (text_of(run.segment.properties, facts::kGradients) == "on" && run.phase(kSampling).count == 0)
    phases.insert(phases.end(), {kPrefill, kDecode});
  double cost_ms = 0;
  for (const char* phase : phases) {
    const double arithmetic_ms = run.kernels_ms([&](const KernelTotal& kernel) {
      return kernel.phase == phase && (traits_of(kernel).multiplies || traits_of(kernel).attends);
    });
    cost_ms += arithmetic_ms > 0 ? (run.phase(phase).total_ms - arithmetic_ms) / 2 : 0;
  }
  if (cost_ms < run.busy_ms / 20 || cost_ms < 100) return std::nullopt;
  return Finding{.title = "Gradients are recorded",
                 .message =
                     "Autograd is on, so each op keeps its inputs for a backward pass. That "
                     "takes memory too.",
                 .remedy = {kNoGradients},
                 .cost_ms = cost_ms,
                 .evidence = {{"model_ms", run.busy_ms}}};
}

}  // namespace

Result training_mode(const Evidence& run) {
  const Result found = dropout(run);
  return found ? found : gradients(run);
}

}  // namespace lmprof::analysis::findings
