// Finding: an answer stands still while the engine evaluates another request's prompt.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result blocked_by_prompt(const Evidence& run) {
  double cost_ms = 0;
  const RequestRow* worst = nullptr;
  for (const RequestRow& request : run.summary.requests) {
    cost_ms += request.blocked_by_prompts_ms;
    if (worst == nullptr || request.blocked_by_prompts_ms > worst->blocked_by_prompts_ms)
      worst = &request;
  }
  const std::optional<Percentiles>& latency = run.totals.token_latency;
  if (worst == nullptr || !latency || cost_ms < run.summary.account.stages.total_ms() / 6 ||
      cost_ms < 200 || worst->slowest_token_ms < 5 * latency->p50_ms)
    return std::nullopt;
  // Smaller batches leave the stop that the last of them makes. That one attends to twice the mean
  // depth and unpacks all weights for fewer tokens, so it takes about twice its share.
  if (run.has_large_batches()) {
    const auto most = std::ranges::max(run.summary.batches, {}, &BatchRow::tokens).tokens;
    cost_ms *= 1 - ratio(2 * engines::kSmallBatch, most.value_or(0));
  }
  return Finding{
      .title = "Answers stand still for others' prompts",
      .message = fmt::format(
          "Request {} was held up for {} of its {}. One of its tokens took {}, where most take {}.",
          worst->number, time_text(worst->blocked_by_prompts_ms), time_text(worst->total_ms),
          time_text(worst->slowest_token_ms), time_text(latency->p50_ms)),
      .advice = run.has_large_batches()
                    ? "Smaller batches let answers go on between a prompt's pieces. That spreads "
                      "the wait, and only a second server saves it."
                    : "Send long prompts to a second server.",
      .remedy = {run.has_large_batches() ? kSmallerBatches : kNone},
      .cost_ms = cost_ms,
      .evidence = {{"request", worst->number}, {"slowest_token_ms", worst->slowest_token_ms}}};
}

}  // namespace lmprof::analysis::findings
