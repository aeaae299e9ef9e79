// Queues the phases of a growing trace until their late kernels have come, and then adds them to
// running totals.
#include "analysis/running_analysis.h"

#include <algorithm>
#include <utility>

#include "analysis/phases/probe_cost.h"

namespace lmprof::analysis {
namespace {

// This many counted phases stay in the log. Their late kernels then still find them, and new timed
// steps have untouched ones to be compared with. As many may be open, since exceptions and crashes
// leave phases that never end.
constexpr std::size_t kPhasesKept = 4096;
// The memory limit for the events of open phases, which are normally held until the phase ends.
constexpr std::size_t kMaxHeldBytes = 64 << 20;
// A model's first steps are counted together. The cost of timing is measured on them, and the first
// prompt can't be corrected without it.
constexpr std::uint64_t kStepsToMeasureTiming = 32;

}  // namespace

void RunningAnalysis::add(trace::Event event, ReadTime now) {
  const WorkCounter::Change change = work_.add(std::move(event));
  if (change.begun != nullptr) running_[change.begun->track] = change.begun->id;
  if (change.ended != nullptr) note_end(*change.ended, now);
  if (work_.held_bytes() > kMaxHeldBytes) work_.count_open_phases_as_finished();
  // The reader has fallen far behind, or the engine is very fast.
  if (waiting_.size() >= 2 * kPhasesKept) count_oldest(kPhasesKept, now);
}

void RunningAnalysis::note_end(const Phase& phase, ReadTime now) {
  if (const auto found = running_.find(phase.track);
      found != running_.end() && found->second == phase.id) {
    running_.erase(found);
  }
  if (phase.segment > newest_segment_) {
    newest_segment_ = phase.segment;
    steps_in_newest_segment_ = 0;
  }
  if (phase.is_evaluation()) ++steps_in_newest_segment_;
  waiting_.push_back({phase.id, now, steps_in_newest_segment_});
}

// How many of the oldest waiting phases can be counted now.
std::size_t RunningAnalysis::ready_count(ReadTime now) const {
  const auto wait_for_kernels = [&](const Ended& ended) {
    const bool come_late =
        work_.uses_device() || log_.find(ended.id)->detail == trace::PhaseDetail::kKernelsFollow;
    return come_late ? kTimeout : std::chrono::milliseconds(0);
  };
  const auto first_incomplete = std::ranges::find_if(
      waiting_, [&](const Ended& each) { return now - each.read_at < wait_for_kernels(each); });
  const auto first_timed = std::find_if(waiting_.begin(), first_incomplete, [&](const Ended& each) {
    return log_.find(each.id)->has_timed_ops();
  });
  const bool awaits_cost_of_timing =
      first_timed != first_incomplete &&
      first_incomplete[-1].steps_so_far < kStepsToMeasureTiming &&
      now - first_timed->read_at < wait_for_kernels(*first_timed) + kTimeout;
  return (awaits_cost_of_timing ? first_timed : first_incomplete) - waiting_.begin();
}

// Also counts any further phases that WorkCounter has settled to bound its own memory.
void RunningAnalysis::count_oldest(std::size_t count, ReadTime now) {
  std::vector<const Phase*> phases;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const Phase* phase = log_.find(waiting_.front().id);
    if (phases.size() >= count && !phase->is_settled) break;
    work_.settle_through(*phase);
    phases.push_back(phase);
  }
  if (!phases.empty()) add_up(phases, now);

  // Late kernels, and those outside phases, can come while no phase ends.
  const WorkTotals work = work_.take_totals();
  if (!phases.empty() || work.saw_work) {
    ops_.add(phases, work.kernels);
    op_rows_ = ops_.list(totals_);
  }

  for (const trace::PhaseId id : log_.forget_old_phases(kPhasesKept)) work_.forget(id);
  std::erase_if(running_, [&](const auto& entry) { return log_.find(entry.second) == nullptr; });
}

void RunningAnalysis::add_up(std::span<const Phase* const> phases, ReadTime now) {
  const trace::Definitions& defined = reader_->definitions();
  take_out_probe_cost(log_.phases());
  const std::set<int> sampling = segments_that_sample(log_.phases(), defined);
  for (const Phase* phase : phases) {
    if (observer_) observer_(*phase, now);
    tokens_.add(*phase, sampling.contains(phase->segment), now);
    if (phase->is_evaluation() && !phase->is_auxiliary)
      last_evaluation_ = label_of(*phase, defined);
  }
  add_up_phases(phases, {}, everything_, defined, totals_);
  for (const PhaseTotal& more : std::exchange(totals_.phases, {})) {
    PhaseSum& sum = phase_sums_[more.name];
    sum.calls += more.count;
    sum.tokens += more.tokens;
    sum.total_ms += more.total_ms;
  }
}

std::vector<TokenRow> RunningAnalysis::update(ReadTime now) {
  count_oldest(ready_count(now), now);
  std::vector<TokenRow> tokens = tokens_.take(now - kTimeout);
  std::ranges::stable_sort(tokens, {}, &TokenRow::end_ms);
  return tokens;
}

std::vector<const Phase*> RunningAnalysis::running_phases() const {
  std::vector<const Phase*> phases;
  for (const auto& [track, id] : running_) {
    if (const Phase* phase = log_.find(id)) phases.push_back(phase);
  }
  return phases;
}

std::vector<const Phase*> RunningAnalysis::waiting_phases() const {
  std::vector<const Phase*> phases;
  phases.reserve(waiting_.size());
  for (const Ended& each : waiting_) phases.push_back(log_.find(each.id));
  return phases;
}

}  // namespace lmprof::analysis
