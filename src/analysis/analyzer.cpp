#include "analysis/analyzer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/tokens.h"

namespace lmprof::analysis {
namespace {

// A device's events may come long after their phase has ended. For this many phases more they are
// still placed exactly; after that they only take their length from the phase's host work.
constexpr std::size_t kPhasesKeptOpen = 4096;

template <class Event>
concept WorkEvent =
    std::same_as<Event, trace::GraphRun> || std::same_as<Event, trace::KernelSpan> ||
    std::same_as<Event, trace::Transfer> || std::same_as<Event, trace::Span>;

BatchRow batch_row(const Phase& phase, const trace::Definitions& defined) {
  BatchRow row{
      phase.segment, label_of(phase, defined), phase.time.begin / kNsPerMs, phase.total_ms(),
      phase.tokens,  phase.sequences.size()};
  for (const trace::SequenceTokens& part : phase.sequences) {
    if (part.depth >= 0) row.depth = std::max(row.depth.value_or(0), part.depth);
  }
  row.split = phase.split;
  return row;
}

std::optional<std::int32_t> start_depth(std::span<const BatchRow> batches, int segment) {
  std::optional<std::int32_t> smallest;
  for (const BatchRow& batch : batches) {
    if (batch.segment != segment || batch.phase != kDecode || !batch.depth) continue;
    smallest = std::min(smallest.value_or(*batch.depth), *batch.depth);
  }
  return smallest;
}

}  // namespace

Analyzer::Analyzer(const trace::Reader& reader, Filter filter)
    : reader_(&reader),
      filter_(std::move(filter)),
      facts_(reader),
      log_(reader),
      kernels_(reader.definitions()) {}

template <class Timed>
Interval Analyzer::interval_of(const Timed& event) const {
  return {reader_->to_ns(event.track, event.begin),
          reader_->to_ns(event.track, event.begin + event.duration)};
}

// Nothing if the filter leaves the event out. A mixed batch's steps are shared out between phases,
// but its kernels are not.
std::optional<Bucket> Analyzer::bucket_for(const Phase* phase, double begin_ns,
                                           bool with_shares) const {
  if (phase == nullptr) {
    const bool selected = !filter_.phase && is_in_range({.time = {begin_ns, begin_ns}}, filter_);
    return selected ? std::optional(Bucket{}) : std::nullopt;
  }
  const trace::Definitions& defined = reader_->definitions();
  std::string label = label_of(*phase, defined);
  const bool named =
      with_shares ? matches_name(*phase, filter_, defined) : filter_.phase.value_or(label) == label;
  if (!named || !is_in_range(*phase, filter_)) return std::nullopt;
  return Bucket{phase->segment, std::move(label)};
}

void Analyzer::note_activity(trace::PhaseId id, Phase* phase, Interval interval, auto add_to) {
  if (phase == nullptr) return;
  if (!phase->has_end) phase->time.end = std::max(phase->time.end, interval.end);
  if (const auto recent = recent_.find(id); recent != recent_.end()) {
    add_to(recent->second.activity);
    return;
  }
  Activity late;
  add_to(late);
  TimeSplit more = late.split(phase->time, 0, false);
  const double more_ms = more.kernels_ms + more.transfers_ms + more.unobserved_ms;
  if (more_ms <= 0) return;
  more.host_ms = -more_ms;
  phase->split.add(more, std::min(1.0, phase->split.host_ms / more_ms));
}

void Analyzer::count(const trace::GraphRun& run, Phase* phase) {
  const trace::Ticks ticks =
      std::accumulate(run.durations.begin(), run.durations.end(), trace::Ticks{0});
  const Interval interval{reader_->to_ns(run.track, run.begin),
                          reader_->to_ns(run.track, run.begin + ticks)};
  const double ns_per_tick = ticks > 0 ? interval.length() / static_cast<double>(ticks) : 0;
  if (const auto bucket = bucket_for(phase, interval.begin, false)) {
    kernels_.add(*bucket, run, ns_per_tick / kNsPerMs);
  }
  if (run.lane != 0) return;
  const std::vector<trace::KernelId>& kernels = reader_->definitions()[run.graph].kernels;
  trace::Ticks gaps = 0;
  for (std::size_t place = 0; place < kernels.size(); ++place) {
    if (kernels[place] == trace::KernelId{}) gaps += run.durations[place];
  }
  note_activity(run.phase, phase, interval, [&](Activity& activity) {
    activity.add_kernels(interval, static_cast<double>(gaps) * ns_per_tick);
  });
}

void Analyzer::count(const trace::KernelSpan& span, Phase* phase) {
  const Interval interval = interval_of(span);
  if (const auto bucket = bucket_for(phase, interval.begin, false)) {
    kernels_.add(*bucket, span.kernel, interval.length() / kNsPerMs);
  }
  note_activity(span.phase, phase, interval,
                [&](Activity& activity) { activity.add_kernels(interval); });
}

void Analyzer::count(const trace::Transfer& transfer, Phase* phase) {
  const Interval interval = interval_of(transfer);
  if (const auto bucket = bucket_for(phase, interval.begin, true)) {
    add_named(insides_.steps[*bucket], {reader_->definitions()[transfer.name], 1,
                                        interval.length() / kNsPerMs, transfer.bytes});
  }
  note_activity(transfer.phase, phase, interval,
                [&](Activity& activity) { activity.add_transfer(interval); });
}

void Analyzer::count(const trace::Span& span, Phase* phase) {
  const Interval interval = interval_of(span);
  if (const auto bucket = bucket_for(phase, interval.begin, true)) {
    const NamedTotal one{reader_->definitions()[span.name], 1, interval.length() / kNsPerMs};
    if (span.kind == trace::SpanKind::kStep) add_named(insides_.steps[*bucket], one);
    if (span.kind == trace::SpanKind::kUnobserved) add_named(insides_.unobserved[*bucket], one);
    if (span.kind == trace::SpanKind::kMarker) add_named(markers_, one);
  }
  note_activity(span.phase, phase, interval, [&](Activity& activity) {
    if (span.kind == trace::SpanKind::kUnobserved) activity.add_unobserved(interval);
  });
}

template <class Work>
void Analyzer::route(Work work) {
  saw_work_ = true;
  Phase* phase = log_.find(work.phase);
  if (phase != nullptr && phase->outcome == Outcome::kUnfinished) {
    recent_[work.phase].held.emplace_back(std::move(work));
  } else {
    count(work, phase);
  }
}

void Analyzer::count_held(trace::PhaseId id, Phase& phase) {
  for (const trace::Event& event : std::exchange(recent_[id].held, {})) {
    std::visit(
        [&]<class Event>(const Event& work) {
          if constexpr (WorkEvent<Event>) count(work, &phase);
        },
        event);
  }
}

void Analyzer::settle(trace::PhaseId id) {
  Phase& phase = *log_.find(id);
  count_held(id, phase);
  phase.split = recent_[id].activity.split(phase.time, phase.paused_ns,
                                           phase.detail == trace::PhaseDetail::kKernelsLeftOut);
  recent_.erase(id);
}

void Analyzer::add(trace::Event event) {
  std::visit(
      [this]<class Event>(Event& value) {
        if constexpr (WorkEvent<Event>) {
          route(std::move(value));
        } else if constexpr (std::same_as<Event, trace::PhaseBegin>) {
          if (value.phase == 0 || log_.find(value.phase) != nullptr) return;
          log_.begin(value);
          recent_.try_emplace(value.phase);
        } else if constexpr (std::same_as<Event, trace::PhaseEnd>) {
          Phase* phase = log_.end(value);
          if (phase == nullptr) return;
          count_held(value.phase, *phase);
          ended_.push_back(value.phase);
        } else if constexpr (requires { facts_.add(value); }) {
          facts_.add(value);
        }
      },
      event);
  if (ended_.size() > kPhasesKeptOpen) {
    settle(ended_.front());
    ended_.pop_front();
  }
}

Totals Analyzer::add_up(const KernelTotals::Sums& sums, std::span<const TokenRow> tokens,
                        std::optional<int> segment) const {
  const trace::Definitions& defined = reader_->definitions();
  std::vector<const Phase*> phases;
  for (const Phase& phase : log_.phases()) {
    if (segment.value_or(phase.segment) == phase.segment && is_in_range(phase, filter_) &&
        matches_name(phase, filter_, defined)) {
      phases.push_back(&phase);
    }
  }
  Totals totals;
  add_up_phases(phases, insides_, filter_, defined, totals);
  totals.kernels = list_kernels(sums, segment, defined);
  totals.ops = list_ops(totals);
  add_latencies(tokens, segment, totals);
  return totals;
}

Summary Analyzer::finish() {
  const trace::Definitions& defined = reader_->definitions();
  if (facts_.is_whole()) log_.fail_abandoned_phases();
  while (!recent_.empty()) settle(recent_.begin()->first);
  ended_.clear();
  log_.assign_remaining_segments();
  const KernelTotals::Sums sums = kernels_.sums();
  for (const auto& [key, sum] : sums) {
    const trace::StringId step = defined[key.second].step;
    if (step == trace::StringId{}) continue;
    add_named(insides_.steps[key.first], {defined[step], sum.count, sum.total_ms});
  }

  Summary summary{.recording = facts_.facts(log_)};
  summary.recording.observed_anything = saw_work_ || !log_.phases().empty();
  summary.is_filtered = filter_.phase || filter_.segment || filter_.tokens || filter_.time_ns;
  summary.markers = longest_first(markers_);
  summary.unobserved_outside_phases = longest_first(insides_.unobserved[Bucket{}]);
  summary.tokens = list_tokens(log_.phases(), filter_, defined);
  summary.totals = add_up(sums, summary.tokens, std::nullopt);
  for (const Phase& phase : log_.phases()) {
    if (phase.is_evaluation() && is_in_range(phase, filter_) &&
        matches_name(phase, filter_, defined)) {
      summary.batches.push_back(batch_row(phase, defined));
    }
  }
  for (int number = 0; number <= summary.recording.segment_count; ++number) {
    Segment segment{.number = number, .totals = add_up(sums, summary.tokens, number)};
    if (segment.totals.phases.empty() && segment.totals.kernels.empty()) continue;
    if (number > 0) segment.properties = facts_.properties_of(log_.segment_contexts()[number - 1]);
    segment.start_depth = start_depth(summary.batches, number);
    summary.segments.push_back(std::move(segment));
  }
  return summary;
}

Summary summarize(trace::Reader& reader, const Filter& filter) {
  Analyzer analyzer(reader, filter);
  while (std::optional<trace::Event> event = reader.next()) analyzer.add(std::move(*event));
  return analyzer.finish();
}

}  // namespace lmprof::analysis
