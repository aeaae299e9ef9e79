#include "live/recent_phases.h"

#include <algorithm>

#include "analysis/event_times.h"
#include "live/processes.h"

namespace lmprof::live {
namespace {

using analysis::Phase;

constexpr std::size_t kMostPhases = 4096;

// These may be a run of calls, whose end is written only when their thread does something else.
bool may_linger(const std::string& name) {
  return name == analysis::kTokenize || name == analysis::kDetokenize ||
         name == analysis::kSampling;
}

}  // namespace

RecentPhases::Recent* RecentPhases::find(trace::PhaseId id) {
  const auto found = recent_.find(id);
  return found != recent_.end() ? &found->second : nullptr;
}

OpTimes::Times& RecentPhases::op_times_of(trace::PhaseId id) {
  if (Recent* recent = find(id)) return recent->ops;
  const auto label = labels_.find(id);
  return ops_.times_of(label != labels_.end() ? label->second : "");
}

void RecentPhases::add(const trace::PhaseBegin& begin) {
  if (begin.phase == 0 || labels_.contains(begin.phase)) return;
  Recent& recent =
      recent_.try_emplace(begin.phase, Recent{analysis::PhaseLog(*reader_, enclosures_)})
          .first->second;
  if (recent.log.begin(begin)) open_by_thread_[begin.track] = begin.phase;

  // Exceptions and crashes leave phases that never end.
  if (recent_.size() - ended_.size() <= kMostPhases) return;
  const auto begun_ns = [](const auto& entry) {
    const Phase& phase = entry.second.phase();
    return phase.has_end ? analysis::kNever : phase.called_ns;
  };
  const auto oldest = std::min_element(
      recent_.begin(), recent_.end(),
      [&](const auto& left, const auto& right) { return begun_ns(left) < begun_ns(right); });
  enclosures_->forget(oldest->second.phase());
  recent_.erase(oldest);
  std::erase_if(open_by_thread_, [&](const auto& open) { return !recent_.contains(open.second); });
}

void RecentPhases::add(const trace::PhaseEnd& end) {
  Recent* recent = find(end.phase);
  if (recent == nullptr || !recent->log.end(end)) return;
  last_ended_ = recent->phase().name;
  last_end_read_at_ = recent->end_read_at = Clock::now();
  ended_.push_back(end.phase);
  const auto open = open_by_thread_.find(recent->phase().track);
  if (open != open_by_thread_.end() && open->second == end.phase) open_by_thread_.erase(open);
}

// False if the work can't be placed on the host's clock.
template <class Timed>
bool RecentPhases::add_device_work(const Timed& event) {
  uses_gpu_ = true;
  if (!analysis::can_place(*reader_, event)) {
    add(trace::MissingTimes{.phase = event.phase, .launch = event.launch, .operations = 1});
    return false;
  }
  const analysis::Interval time = analysis::interval_of(*reader_, event);
  const double launched_ns = launches_.answer(event.launch, 1).value_or(time.begin);
  if (Recent* recent = find(event.phase)) recent->activity.add_device_work({time, launched_ns});
  return true;
}

void RecentPhases::add(const trace::GraphRun& run) {
  if (Recent* recent = find(run.phase); recent != nullptr && run.lane == 0)
    recent->phase().ops += static_cast<std::uint32_t>(run.durations.size());
  ops_.add(run, op_times_of(run.phase));
}

void RecentPhases::add(const trace::KernelSpan& span) {
  if (Recent* recent = find(span.phase)) ++recent->phase().ops;
  if (reader_->is_queue(span.track)) {
    if (!add_device_work(span)) return;
  } else if (Recent* recent = find(span.phase);
             recent != nullptr && reader_->definitions()[span.kernel].opaque) {
    recent->activity.add_opaque_work(analysis::interval_of(*reader_, span));
  }
  ops_.add(span, op_times_of(span.phase));
}

void RecentPhases::add(const trace::Transfer& transfer) {
  if (reader_->is_queue(transfer.track)) add_device_work(transfer);
}

void RecentPhases::add(const trace::Launch& launch) {
  uses_gpu_ = true;
  launches_.add(launch, reader_->to_ns(launch.track, launch.begin));
}

void RecentPhases::add(const trace::Span& span) {
  const analysis::Interval time = analysis::interval_of(*reader_, span);
  if (span.kind == trace::SpanKind::kDeviceWait) launches_.add_wait(time.end);
  Recent* recent = find(span.phase);
  if (recent != nullptr && span.kind == trace::SpanKind::kAway) recent->activity.set_away(time);
}

void RecentPhases::add(const trace::MissingTimes& missing) {
  const std::optional<double> launched_ns = launches_.answer(missing.launch, missing.operations);
  if (Recent* recent = find(missing.phase); recent != nullptr && launched_ns)
    recent->activity.add_missing_work(*launched_ns, launches_.first_wait_end_after(*launched_ns));
}

Phase RecentPhases::settle(trace::PhaseId id) {
  Recent recent = std::move(recent_.extract(id).mapped());
  Phase& phase = recent.phase();
  if (uses_gpu_) {
    recent.activity.settle_time(
        phase, device_busy_until_.try_emplace(phase.track, -analysis::kNever).first->second);
  }

  const std::string& label = labels_[id] = analysis::label_of(phase, reader_->definitions());
  if (!phase.untouched && phase.outcome != analysis::Outcome::kPaused)
    ops_.add_phase(label, phase.total_ms(), recent.ops);
  labelled_.push_back(id);
  if (labelled_.size() > kMostPhases) {
    labels_.erase(labelled_.front());
    labelled_.pop_front();
  }
  return std::move(phase);
}

std::deque<Phase> RecentPhases::take_settled() {
  const Clock::time_point due = uses_gpu_ ? Clock::now() - kPatience : Clock::time_point::max();
  std::deque<Phase> settled;
  for (; !ended_.empty() && find(ended_.front())->end_read_at <= due; ended_.pop_front())
    settled.push_back(settle(ended_.front()));
  return settled;
}

std::optional<std::string> RecentPhases::current() const {
  const trace::Definitions& defined = reader_->definitions();
  const bool is_busy = Clock::now() - last_end_read_at_ <= kPatience;
  const Phase* latest = nullptr;
  for (const auto& [track, id] : open_by_thread_) {
    const Phase& phase = recent_.at(id).phase();
    if (!is_alive(defined[track].pid) || (!is_busy && may_linger(defined[phase.name]))) continue;
    if (latest == nullptr || phase.called_ns > latest->called_ns) latest = &phase;
  }
  if (latest != nullptr) return defined[latest->name];
  // A chunk that was cut between two phases is no sign of idleness.
  if (is_busy && last_ended_ != trace::StringId{}) return defined[last_ended_];
  return std::nullopt;
}

}  // namespace lmprof::live
