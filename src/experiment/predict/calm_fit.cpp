// Fits a prediction on the undisturbed traces, or widens its intervals if there are too few.
#include "experiment/predict/calm_fit.h"

#include <fmt/format.h>

#include "experiment/harness/disturbance.h"
#include "report/wording.h"

namespace lmprof::predict {

Prediction predict_from(const std::vector<NamedCosts>& traces, std::optional<std::int64_t> prompt,
                        std::optional<std::int64_t> generate) {
  constexpr std::size_t kFewestCalm = 3;
  std::vector<std::string> names;
  std::vector<std::string> causes;
  double prompt_excess = 0;
  double token_excess = 0;
  for (const NamedCosts& trace : traces) {
    const harness::Disturbance disturbance(trace.costs.summary);
    if (disturbance.cause().empty()) continue;
    names.push_back(trace.name);
    causes.push_back(disturbance.cause());
    const analysis::Totals& totals = trace.costs.summary.totals;
    if (totals.phase(analysis::kPrefill) != nullptr)
      prompt_excess = std::max(prompt_excess, disturbance.excess_in(analysis::kPrefill));
    if (totals.phase(analysis::kDecode) != nullptr)
      token_excess = std::max(token_excess, disturbance.excess_in(analysis::kDecode));
  }
  const bool has_enough_calm = traces.size() - names.size() >= kFewestCalm;
  Predictor predictor;
  for (const NamedCosts& trace : traces) {
    if (!has_enough_calm || std::ranges::count(names, trace.name) == 0)
      predictor.add(trace.name, trace.costs);
  }
  Prediction result = predictor.predict(prompt, generate);
  if (names.empty()) return result;

  result.is_disturbed = !has_enough_calm;
  if (result.is_disturbed) {
    const auto lower = [](std::optional<Figure>& figure, double excess) {
      if (figure && figure->low) *figure->low *= 1 - excess;
    };
    lower(result.first_token, prompt_excess);
    lower(result.token_latency, token_excess);
    lower(result.last_token_latency, token_excess);
    result.add_up();
  }
  result.notes.insert(
      result.notes.begin(),
      fmt::format("{} {}: {}.", harness::disturbed_text(causes, "trace"),
                  has_enough_calm
                      ? "The fit leaves out"
                      : "The figures are likely too high, and the intervals reach down "
                        "by all that may have been lost. Record again on a quiet machine",
                  report::join(names, ", ")));
  result.disturbed_traces = std::move(names);
  return result;
}

}  // namespace lmprof::predict
