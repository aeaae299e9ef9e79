// Finding: requests wait for a free slot, or for the batch that is running.
#include "analysis/findings/checks.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {

Result queueing(const Evidence& run) {
  const Stages& wait = run.summary.account.stages;
  const double cost_ms = wait[Stage::kQueueing];
  if (cost_ms < wait.total_ms() / 6 || cost_ms < 200) return std::nullopt;

  double longest_ms = 0;
  int most = 0;
  for (const RequestRow& request : run.summary.requests) {
    longest_ms = std::max(longest_ms, request.queued_ms.value_or(0));
    most = std::max(most, request.at_once);
  }
  const double slots = run.number(facts::kSequences).value_or(kNever);
  const bool lacks_slots = most > slots;
  return Finding{
      .title = "Requests wait in the queue",
      .message = fmt::format("They waited up to {} before any work on them began.",
                             time_text(longest_ms)) +
                 (lacks_slots ? fmt::format(" {} were there at once, for {:g} slot{}.", most, slots,
                                            slots == 1 ? "" : "s")
                              : ""),
      .advice = lacks_slots ? "More slots start every answer sooner, though each then runs slower."
                            : "The engine takes up a request only between two batches.",
      .remedy = {.change = lacks_slots               ? kMoreSlots
                           : run.has_large_batches() ? kSmallerBatches
                                                     : kNone,
                 .slots = most},
      .cost_ms = cost_ms,
      .evidence = {{"longest_queued_ms", longest_ms}, {"requests_at_once", most}}};
}

}  // namespace lmprof::analysis::findings
