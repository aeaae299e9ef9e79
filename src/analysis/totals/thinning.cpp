// Tells the thinned parts of a trace from the whole ones.
#include "analysis/totals/thinning.h"

#include <algorithm>
#include <iterator>

namespace lmprof::analysis {
namespace {

void leave_out_ops_of(Totals& totals) {
  totals = {.phases = std::move(totals.phases),
            .sensors = std::move(totals.sensors),
            .first_token = totals.first_token,
            .token_latency = totals.token_latency,
            .generated_per_second = totals.generated_per_second,
            .drafts = totals.drafts};
  for (PhaseTotal& phase : totals.phases) {
    if (phase.split.host_ms < phase.total_ms * 0.999)
      phase.split = {.unobserved_ms = phase.total_ms};
    phase.timed_count = 0;
  }
}

}  // namespace

std::vector<Interval> times_with_detail(std::vector<Interval> thinned, double begin_ns,
                                        const Phases& phases) {
  thinned = merged(std::move(thinned));
  // A phase is written a little after it began, and is thinned with that later time.
  for (const Phase& phase : phases) {
    if (!phase.is_thinned) continue;
    const auto next = std::ranges::upper_bound(thinned, phase.called_ns, {}, &Interval::end);
    if (next != thinned.end()) next->begin = std::min(next->begin, phase.called_ns);
  }
  std::vector<Interval> kept;
  for (const Interval& time : thinned) {
    if (time.begin > begin_ns) kept.push_back({begin_ns, time.begin});
    begin_ns = time.end;
  }
  kept.push_back({begin_ns, kNever});
  return kept;
}

std::vector<const Phase*> with_detail(std::vector<const Phase*> phases) {
  std::erase_if(phases, [](const Phase* phase) { return phase->is_thinned; });
  return phases;
}

bool lacks_detail(std::span<const Phase* const> chosen, const Filter& filter,
                  const RecordingFacts& recording) {
  if (std::ranges::any_of(chosen, &Phase::is_thinned)) return true;
  // Only a range of time also selects the work that is in no phase.
  if (!recording.kept_detail || filter.phase || filter.segment || filter.tokens || filter.request)
    return false;
  const Range range = filter.time_ns.value_or(Range());
  return std::ranges::none_of(*recording.kept_detail, [&](const Interval& kept) {
    return kept.begin <= range.from && range.to <= kept.end;
  });
}

void leave_out_dropped_steps(PhaseBreakdowns& breakdowns) {
  for (auto& [bucket, steps] : breakdowns.steps)
    std::erase_if(steps, [](const auto& step) { return step.first != kGpuBuilds; });
}

void leave_out_ops(Summary& summary) {
  leave_out_ops_of(summary.totals);
  for (Segment& segment : summary.segments) leave_out_ops_of(segment.totals);
}

}  // namespace lmprof::analysis
