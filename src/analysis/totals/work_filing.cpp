// The half of WorkCounter that files each kind of work event in the totals, and in its phase's
// activity.
#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/event_times.h"
#include "analysis/totals/work_counter.h"

namespace lmprof::analysis {
namespace {

MarkerTotal& total_of_marker(const trace::Span& marker, const trace::Definitions& defined,
                             WorkTotals& totals) {
  const std::uint64_t key =
      static_cast<std::uint64_t>(marker.domain) << 32 | static_cast<std::uint64_t>(marker.name);
  if (const std::uint32_t number = totals.marker_numbers.find(key))
    return totals.markers[number - 1];
  totals.marker_numbers.set(key, static_cast<std::uint32_t>(totals.markers.size() + 1));
  return totals.markers.emplace_back(MarkerTotal{defined[marker.name], defined[marker.domain]});
}

}  // namespace

// No value if the work must not be counted. The work of an untouched phase, whose ops were not
// timed, is estimated from the timed ones. In a paused phase, the pause would count as work. A
// thinned phase may have kept a part of its work.
std::optional<Stratum> WorkCounter::stratum_for(const Phase* phase, double begin_ns,
                                                bool with_shares) const {
  if (phase != nullptr &&
      (phase->untouched || phase->is_thinned || phase->outcome == Outcome::kPaused))
    return std::nullopt;
  std::optional<Bucket> bucket = selected_bucket(phase, begin_ns, with_shares);
  if (!bucket) return std::nullopt;
  return phase != nullptr ? stratum_of(*phase, std::move(*bucket)) : Stratum{};
}

// No value if the filter leaves the event out. With `with_shares`, a filter on prefill or decode
// also selects a mixed batch. That suits its named steps, which are shared out, but not its
// kernels.
std::optional<Bucket> WorkCounter::selected_bucket(const Phase* phase, double begin_ns,
                                                   bool with_shares) const {
  if (phase == nullptr) {
    const bool selected = !filter_->phase && is_in_range({.called_ns = begin_ns}, *filter_);
    return selected ? std::optional(Bucket{}) : std::nullopt;
  }
  const trace::Definitions& defined = reader_->definitions();
  Bucket bucket = bucket_of(*phase, defined);
  const bool named = with_shares ? matches_name(*phase, *filter_, defined)
                                 : !filter_->phase || filter_->phase == bucket.phase;
  if (!named || !is_in_range(*phase, *filter_)) return std::nullopt;
  return bucket;
}

// Calls `add(stratum, values...)`, once it is known which stratum the phase is in.
void WorkCounter::file(const Phase* phase, std::optional<Stratum> stratum, const auto& add,
                       const auto&... values) {
  if (!stratum) return;
  if (phase == nullptr || !phase->awaits_verdict) return add(*stratum, values...);
  recent_[phase->id].unfiled.emplace_back(
      [judged = std::move(*stratum), add, values...](std::uint8_t round) mutable {
        judged.round = round;
        add(judged, values...);
      });
}

KernelTotals& WorkCounter::kernels_of(trace::PhaseId id) {
  if (kernels_count_ == KernelsCount::kAtOnce) return totals_.kernels;
  const auto recent = recent_.find(id);
  if (recent == recent_.end()) return totals_.kernels;
  std::unique_ptr<KernelTotals>& kernels = recent->second.kernels;
  if (!kernels) kernels = std::make_unique<KernelTotals>(reader_->definitions());
  return *kernels;
}

void WorkCounter::note_activity(trace::PhaseId id, Phase* phase, Interval interval, auto add_to) {
  if (phase == nullptr) return;
  if (!phase->has_end) phase->time.end = std::max(phase->time.end, interval.end);
  if (const auto recent = recent_.find(id); recent != recent_.end()) {
    Activity& activity = recent->second.activity;
    intervals_kept_ -= activity.size();
    add_to(activity);
    intervals_kept_ += activity.size();
    return;
  }
  // The phase is already settled, so this work can only take time from the host's part.
  phase->has_late_work = true;
  Activity late;
  add_to(late);
  TimeSplit more = late.split(phase->time, 0, false).parts;
  const double more_ms = more.kernels_ms + more.transfers_ms + more.unobserved_ms;
  if (const auto stratum = stratum_for(phase, interval.begin, false)) {
    for (const auto& [device, ns] : late.busy_ns_by_device()) {
      totals_.devices.add_busy_time(*stratum, device, ns);
    }
  }
  if (more_ms <= 0 || phase->outcome == Outcome::kPaused) return;
  more.host_ms = -more_ms;
  more.device_idle_ms = 0;
  TimeSplit split = phase->split();
  split.add(more, std::min(1.0, split.host_ms / more_ms));
  phase->set_split(split);
}

void WorkCounter::count(const trace::GraphRun& run, Phase* phase) {
  const RunTime time = time_of(*reader_, run);
  const double ms_per_tick = time.ns_per_tick / kNsPerMs;
  const std::optional<double> depth = phase != nullptr ? phase->mean_depth() : std::nullopt;
  const auto add = [=, this](const Stratum& stratum, const trace::GraphRun& filed) {
    kernels_of(filed.phase).add(stratum, filed, ms_per_tick, depth);
  };
  file(phase, stratum_for(phase, time.whole.begin, false), add, run);
  if (run.lane != 0) return;
  if (phase != nullptr && phase->is_compared) stalls_.add(run, ms_per_tick);
  const std::vector<trace::KernelId>& kernels = reader_->definitions()[run.graph].kernels;
  if (phase != nullptr) phase->ops += static_cast<std::uint32_t>(kernels.size());
  trace::Ticks gaps = 0;
  for (std::size_t place = 0; place < kernels.size(); ++place) {
    if (kernels[place] == trace::KernelId{}) gaps += run.durations[place];
  }
  note_activity(run.phase, phase, time.whole, [&](Activity& activity) {
    activity.add_kernels(time.whole, static_cast<double>(gaps) * time.ns_per_tick);
  });
}

// No value if the work can't be placed on the host's clock.
template <class Timed>
std::optional<DeviceWork> WorkCounter::count_device_work(const Timed& event, Phase* phase,
                                                         bool is_copy) {
  uses_device_ = true;
  const std::optional<double> launched_ns = launches_.answer(event.launch, 1);
  const double error_ns =
      reader_->place_device_time(event.track, event.begin + event.duration).error_ns;
  if (std::isinf(error_ns)) {
    count_missing({launched_ns, event.phase, 1}, "the device's clock could not be read");
    return std::nullopt;
  }
  const Interval time = queue_order_.place(*reader_, event);
  const DeviceWork work{time, launched_ns.value_or(time.begin),
                        reader_->definitions()[event.track].device, is_copy};
  // Work that seems to start before its launch shows an error of that size at least.
  totals_.devices.add_clock_error(work.device, error_ns, work.launched_ns - time.begin);
  if (phase == nullptr) {
    double& longest_ns = totals_.longest_delay_outside_phases_ns;
    longest_ns = std::max(longest_ns, time.begin - work.launched_ns);
  }
  note_activity(event.phase, phase, time,
                [&](Activity& activity) { activity.add_device_work(work); });
  file(phase, stratum_for(phase, time.begin, false), [=, this](const Stratum& stratum) {
    if (phase == nullptr) totals_.devices.add_work_outside_phases(work);
    const auto delay_ns = launched_ns ? std::optional(time.begin - *launched_ns) : std::nullopt;
    if (!is_copy) totals_.devices.add_kernel(stratum, work, delay_ns);
  });
  return work;
}

void WorkCounter::count(const trace::KernelSpan& span, Phase* phase) {
  using enum KernelTotals::Role;
  const trace::Definitions& defined = reader_->definitions();
  const trace::Kernel& kernel = defined[span.kernel];
  const Interval interval = interval_of(*reader_, span);
  const double ms = duration_ms(*reader_, span);
  const bool names_gpu = kernel.device != trace::StringId{} && defined[kernel.device] != kHost;
  const KernelTotals::Role role = reader_->is_queue(span.track) ? kRunsOnGpu
                                  : names_gpu && !kernel.opaque ? kQueuesForGpu
                                                                : kRunsOnHost;
  if (phase != nullptr) ++phase->ops;
  if (role != kRunsOnGpu) {
    note_activity(span.phase, phase, interval, [&](Activity& activity) {
      if (kernel.opaque) return activity.add_opaque_work(interval);
      if (role == kQueuesForGpu) return activity.add_queueing(interval, ms * kNsPerMs);
      activity.add_kernel(interval, ms * kNsPerMs);
    });
  } else if (!count_device_work(span, phase, false)) {
    return;
  }
  if (phase != nullptr && phase->is_compared) stalls_.add(span, ms);
  const std::optional<double> depth = phase != nullptr ? phase->mean_depth() : std::nullopt;
  file(phase, stratum_for(phase, interval.begin, false),
       [=, this, id = span.phase, kernel_id = span.kernel](const Stratum& stratum) {
         kernels_of(id).add(stratum, kernel_id, ms, role, depth);
       });
}

void WorkCounter::count(const trace::Transfer& transfer, Phase* phase) {
  const Interval interval = interval_of(*reader_, transfer);
  if (!reader_->is_queue(transfer.track)) {
    note_activity(transfer.phase, phase, interval,
                  [&](Activity& activity) { activity.add_transfer(interval); });
  } else if (!count_device_work(transfer, phase, true)) {
    return;
  }
  const trace::Definitions& defined = reader_->definitions();
  NamedTotal one{defined[transfer.name], 1, duration_ms(*reader_, transfer), transfer.bytes};
  one.lacks_sizes = one.bytes == 0 && one.name != "unmap";  // an unmap's bytes count with its map
  file(phase, stratum_for(phase, interval.begin, true),
       [this, one](const Stratum& stratum) { add_named(totals_.seen_steps[stratum], one); });
  file(phase, stratum_for(phase, interval.begin, false),
       [this, one, device = defined[transfer.track].device](const Stratum& stratum) {
         totals_.devices.add_transfer(stratum, device, one);
       });
}

void WorkCounter::count(const trace::Span& span, Phase* phase) {
  using enum trace::SpanKind;
  const Interval interval = interval_of(*reader_, span);
  const NamedTotal one{reader_->definitions()[span.name], 1, interval.length() / kNsPerMs};
  if (span.kind == kStep || span.kind == kUnobserved) {
    file(phase, stratum_for(phase, interval.begin, true),
         [this, one, is_step = span.kind == kStep](const Stratum& stratum) {
           add_named((is_step ? totals_.seen_steps : totals_.seen_unobserved)[stratum], one);
         });
  }
  if (selected_bucket(phase, interval.begin, true)) {
    if (span.kind == kMarker) {
      MarkerTotal& total = total_of_marker(span, reader_->definitions(), totals_);
      ++total.count;
      total.total_ms += one.total_ms;
    }
    if (span.kind == kBuild) add_named(totals_.builds, one);
    if (span.kind == kDeviceWait) add_named(totals_.device_waits, one);
  }
  note_activity(span.phase, phase, interval, [&](Activity& activity) {
    if (span.kind == kStep) activity.add_step(span.name, interval);
    if (span.kind == kUnobserved) activity.add_unobserved(interval);
    if (span.kind == kDeviceWait) activity.add_device_wait(interval);
    if (span.kind == kBuild) activity.add_build(interval);
    if (span.kind == kResultUnclaimed) activity.set_result_unclaimed(interval);
  });
}

void WorkCounter::count(const trace::MissingTimes& missing, Phase*) {
  count_missing(
      {launches_.answer(missing.launch, missing.operations), missing.phase, missing.operations},
      reader_->definitions()[missing.reason]);
}

void WorkCounter::count(const trace::DroppedWork& dropped, Phase* phase) {
  if (phase == nullptr) return;
  phase->ops += dropped.ops;
  if (!reader_->is_queue(dropped.track)) return;
  const auto [end_ns, error_ns] = reader_->place_device_time(dropped.track, dropped.end);
  if (std::isinf(error_ns)) return;
  const DeviceWork work{
      {end_ns, end_ns}, phase->called_ns, reader_->definitions()[dropped.track].device};
  totals_.devices.add_clock_error(work.device, error_ns, 0);
  note_activity(dropped.phase, phase, work.time,
                [&](Activity& activity) { activity.add_device_work(work); });
}

void WorkCounter::count_missing(const Launched& launched, const std::string& reason) {
  totals_.missing_times[reason] += static_cast<std::uint64_t>(launched.unanswered);
  if (!launched.ns) return;
  if (const auto recent = recent_.find(launched.phase); recent != recent_.end()) {
    recent->second.activity.add_missing_work(*launched.ns,
                                             launches_.first_wait_end_after(*launched.ns));
    recent->second.why_missing = reason;
  } else if (Phase* settled = log_->find(launched.phase)) {
    // The work may have run in any time that no other accounts for.
    settled->has_late_work = true;
    TimeSplit split = settled->split();
    const double ms = std::exchange(split.device_idle_ms, 0) + std::exchange(split.host_ms, 0);
    split.unobserved_ms += ms;
    settled->set_split(split);
    const auto stratum = stratum_for(settled, settled->time.begin, true);
    if (stratum && ms > 0) add_named(totals_.seen_unobserved[*stratum], {reason, 1, ms});
  } else {
    totals_.misses_work_outside_phases = true;
  }
}

void WorkCounter::count(const trace::Event& event, Phase* phase) {
  std::visit(
      [&]<class Event>(const Event& work) {
        if constexpr (WorkEvent<Event>) count(work, phase);
      },
      event);
}

}  // namespace lmprof::analysis
