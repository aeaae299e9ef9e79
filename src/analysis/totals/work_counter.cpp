// Holds a phase's events until the phase ends, and then counts them. The phase's time is settled
// later, since a GPU's events may still come.
#include "analysis/totals/work_counter.h"

#include <algorithm>
#include <utility>

#include "analysis/event_times.h"
#include "facts/facts.h"

namespace lmprof::analysis {
namespace {

// A device's events may come long after their phase has ended. Within these bounds they are still
// placed exactly; after that they only take their length from the phase's host work.
constexpr std::size_t kPhasesKeptOpen = 4096;
constexpr std::size_t kIntervalsKept = 1 << 20;

WorkTotals empty_totals(const trace::Definitions& defined) {
  return {KernelTotals(defined), DeviceTotals(defined)};
}

std::size_t bytes_of(const trace::Event& event) {
  const auto* run = std::get_if<trace::GraphRun>(&event);
  const std::size_t ticks = run != nullptr ? run->durations.size() + run->waits.size() : 0;
  return sizeof(event) + ticks * sizeof(trace::Ticks);
}

}  // namespace

WorkCounter::WorkCounter(const trace::Reader& reader, const Filter& filter, PhaseLog& log,
                         KernelsCount kernels_count)
    : reader_(&reader),
      filter_(&filter),
      log_(&log),
      kernels_count_(kernels_count),
      totals_(empty_totals(reader.definitions())) {}

void WorkCounter::judge(trace::PhaseId id) {
  Phase* step = log_->find(id);
  if (step == nullptr || !step->awaits_verdict) return;
  step->awaits_verdict = false;
  if (stalls_.has_stalled(id)) step->round = Phase::kStalled;
  for (const auto& add : std::exchange(recent_[id].unfiled, {})) add(step->round);
}

WorkCounter::Change WorkCounter::add(trace::Event event) {
  Change change;
  std::visit(
      [&]<class Event>(Event& value) {
        if constexpr (WorkEvent<Event>) {
          const trace::PhaseId id = value.phase;
          add_work(id, std::move(value));
        } else if constexpr (std::same_as<Event, trace::Launch>) {
          totals_.saw_work = uses_device_ = true;
          launches_.add(value, reader_->to_ns(value.track, value.begin));
        } else if constexpr (std::same_as<Event, trace::Property>) {
          lacks_its_start_ |= reader_->definitions()[value.key] == facts::kHistoryBegin;
        } else if constexpr (std::same_as<Event, trace::PhaseBegin>) {
          if (!log_->begin(value)) return;
          recent_.try_emplace(value.phase);
          change.begun = log_->find(value.phase);
        } else if constexpr (std::same_as<Event, trace::PhaseEnd>) {
          if (!log_->end(value)) return;
          end_phase(value.phase);
          change.ended = log_->find(value.phase);
        }
      },
      event);
  return change;
}

void WorkCounter::add_again(trace::Event event) {
  if (const auto* begin = std::get_if<trace::PhaseBegin>(&event)) {
    const Phase* phase = log_->find(begin->phase);
    if (phase != nullptr && phase->awaits_end) recent_.try_emplace(phase->id);
  } else if (const auto* end = std::get_if<trace::PhaseEnd>(&event)) {
    Phase* phase = log_->find(end->phase);
    if (phase == nullptr || !phase->awaits_end) return;
    phase->awaits_end = false;
    count_held(phase->id);
    queue_to_settle(phase->id);
  } else {
    add(std::move(event));
  }
}

void WorkCounter::add_work(trace::PhaseId id, trace::Event event) {
  totals_.saw_work = true;
  if (const auto* span = std::get_if<trace::Span>(&event);
      span != nullptr && span->kind == trace::SpanKind::kDeviceWait) {
    launches_.add_wait(interval_of(*reader_, *span).end);
  }
  Phase* phase = log_->find(id);
  if (phase == nullptr && id != 0 && lacks_its_start_) return;
  if (phase != nullptr && (phase->outcome == Outcome::kUnfinished || phase->awaits_end)) {
    held_bytes_ += bytes_of(event);
    recent_[id].held.push_back(std::move(event));
  } else {
    count(event, phase);
  }
}

void WorkCounter::count_held(trace::PhaseId id) {
  Phase* phase = log_->find(id);
  for (const trace::Event& event : std::exchange(recent_[id].held, {})) {
    held_bytes_ -= bytes_of(event);
    count(event, phase);
  }
}

void WorkCounter::end_phase(trace::PhaseId id) {
  const trace::PhaseId earlier = stalls_.add_end(*log_->find(id));
  count_held(id);
  if (earlier != 0) judge(earlier);
  queue_to_settle(id);
}

void WorkCounter::queue_to_settle(trace::PhaseId id) {
  ended_.push_back(id);
  constexpr std::size_t kFewestKeptOpen = 16;
  while (ended_.size() > (intervals_kept_ > kIntervalsKept ? kFewestKeptOpen : kPhasesKeptOpen))
    settle_oldest();
}

void WorkCounter::settle_oldest() {
  settle(ended_.front());
  ended_.pop_front();
}

void WorkCounter::settle(trace::PhaseId id) {
  Phase& phase = *log_->find(id);
  if (phase.is_compared) {
    judge(id);
    stalls_.close(id);
    phase.is_compared = false;
  }
  const auto entry = recent_.extract(id);
  const Recent& recent = entry.mapped();
  const Activity& activity = recent.activity;
  intervals_kept_ -= activity.size();
  if (recent.kernels) totals_.kernels.add(*recent.kernels);

  phase.is_settled = true;
  activity.settle_time(phase, device_busy_until_.try_emplace(phase.track, -kNever).first->second);
  const bool never_came =
      phase.detail == trace::PhaseDetail::kKernelsFollow && activity.size() == 0;
  const auto [parts, missing_ms] =
      activity.split(phase.time, phase.paused_ns,
                     never_came || phase.detail == trace::PhaseDetail::kKernelsLeftOut);
  const bool is_unseen = phase.outcome == Outcome::kPaused || phase.lacks_its_ops();
  phase.set_split(is_unseen ? TimeSplit{.unobserved_ms = phase.total_ms()} : parts);
  if (!never_came && missing_ms <= 0 && !activity.has_totals()) return;

  if (const auto bucket = selected_bucket(&phase, phase.time.begin, true)) {
    if (never_came) {
      add_named(totals_.seen_unobserved[stratum_of(phase, *bucket)],
                {"the engine's own profile, which has the kernels, was not written in time", 1,
                 parts.unobserved_ms});
    }
    if (missing_ms > 0 && !phase.untouched && !phase.is_thinned)
      add_named(totals_.seen_unobserved[stratum_of(phase, *bucket)],
                {recent.why_missing, 1, missing_ms});
    // Builds may run side by side, on threads of their own.
    if (const std::vector<Interval>& builds = activity.builds(); !builds.empty()) {
      add_named(totals_.breakdowns.steps[*bucket],
                {kGpuBuilds, builds.size(), covered_length(builds) / kNsPerMs});
    }
  }
  if (const auto stratum = stratum_for(&phase, phase.time.begin, true)) {
    for (const auto& [name, ns] : activity.host_ns_by_step())
      totals_.host_ms_of_steps[{*stratum, reader_->definitions()[name]}] += ns / kNsPerMs;
  }
  if (const auto stratum = stratum_for(&phase, phase.time.begin, false)) {
    for (const auto& [device, ns] : activity.busy_ns_by_device()) {
      totals_.devices.add_busy_time(*stratum, device, ns);
    }
  }
}

void WorkCounter::finish(bool lost_events) {
  const std::string why_unanswered =
      lost_events ? "their records were lost, or they were still in flight at the end"
                  : "they were still in flight, or never waited for, at the end";
  std::vector<std::pair<double, trace::PhaseId>> in_order;
  in_order.reserve(recent_.size());
  for (const auto& [id, recent] : recent_) in_order.emplace_back(log_->find(id)->called_ns, id);
  std::sort(in_order.begin(), in_order.end());
  for (const auto& [time, id] : in_order) count_held(id);
  for (const Launched& launched : launches_.unanswered()) count_missing(launched, why_unanswered);
  for (const auto& [time, id] : in_order) settle(id);
  ended_.clear();
}

void WorkCounter::settle_through(const Phase& phase) {
  while (!phase.is_settled) settle_oldest();
}

WorkTotals WorkCounter::take_totals() {
  return std::exchange(totals_, empty_totals(reader_->definitions()));
}

void WorkCounter::forget(trace::PhaseId id) {
  const auto recent = recent_.extract(id);
  if (!recent) return;
  intervals_kept_ -= recent.mapped().activity.size();
  for (const trace::Event& event : recent.mapped().held) held_bytes_ -= bytes_of(event);
}

void WorkCounter::count_open_phases_as_finished() {
  for (auto& [id, recent] : recent_) {
    if (recent.held.empty()) continue;
    Phase& phase = *log_->find(id);
    phase.outcome = Outcome::kFinished;
    count_held(id);
    phase.outcome = Outcome::kUnfinished;
    if (recent.kernels) totals_.kernels.add(*recent.kernels);
    intervals_kept_ -= recent.activity.size();
    recent = {};
  }
}

}  // namespace lmprof::analysis
