// Turns each trace event into slices or counter samples, and puts slices that overlap on extra
// tracks. Phases and tokens come last, once the analysis has fixed their times.
#include "analysis/timeline.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "analysis/analyzer.h"
#include "analysis/classifier/classifier.h"
#include "analysis/event_times.h"
#include "analysis/queue_order.h"
#include "analysis/table.h"

namespace lmprof::analysis {
namespace {

std::int64_t whole_ns(double ns) {
  constexpr double kLatest = 4e18;
  return std::isnan(ns) ? 0 : std::llround(std::clamp(ns, 0.0, kLatest));
}

class Player {
 public:
  Player(const trace::Reader& reader, TimelineSink& sink)
      : reader_(&reader), defined_(&reader.definitions()), sink_(&sink) {}

  // Numbers the phases in the order in which PhaseLog lists them.
  void play(const trace::PhaseBegin& begin) {
    if (begin.phase != 0) phase_numbers_.try_emplace(begin.phase, phase_numbers_.size() + 1);
  }

  void play(const trace::GraphRun& run) {
    if (!sink_->wants_kernels(time_of(*reader_, run).whole)) return;
    const std::uint64_t phase = number_of(run.phase);
    trace::Ticks ticks = run.begin;
    double begin = reader_->to_ns(run.track, ticks);
    const std::vector<trace::KernelId>& kernels = (*defined_)[run.graph].kernels;
    for (std::size_t place = 0; place < kernels.size(); ++place) {
      ticks += run.durations[place];
      const double end = reader_->to_ns(run.track, ticks);
      if (kernels[place] != trace::KernelId{}) {
        Slice slice = kernel_slice(run.track, kernels[place], {begin, end});
        slice.phase = phase;
        slice.is_workers_share = run.lane != 0;
        if (!run.waits.empty() && run.durations[place] > 0) {
          const double share =
              static_cast<double>(run.waits[place]) / static_cast<double>(run.durations[place]);
          slice.arguments.emplace_back("barrier_wait_ns", whole_ns((end - begin) * share));
        }
        sink_->slice(slice);
      }
      begin = end;
    }
  }

  void play(const trace::KernelSpan& span) {
    if (!can_place(*reader_, span)) return;
    const Interval time = queue_order_.place(*reader_, span);
    if (!sink_->wants_kernels(time)) return;
    Slice slice = kernel_slice(span.track, span.kernel, time);
    for (const auto& [key, ns] : {std::pair{"queued_before_ns", span.queued_before},
                                  std::pair{"submitted_before_ns", span.submitted_before}}) {
      if (ns != 0) slice.arguments.emplace_back(key, static_cast<std::int64_t>(ns));
    }
    if (span.inner != 0) {
      const double own_ns = duration_ms(*reader_, span) * kNsPerMs;
      slice.arguments.emplace_back(
          "inner_ns", std::max<std::int64_t>(0, slice.duration_ns() - whole_ns(own_ns)));
    }
    play_work(slice, span);
  }

  void play(const trace::Transfer& transfer) {
    if (!can_place(*reader_, transfer)) return;
    Slice slice = named_slice(transfer, "transfer");
    if (transfer.bytes > 0)
      slice.arguments.emplace_back("bytes", static_cast<std::int64_t>(transfer.bytes));
    play_work(slice, transfer);
  }

  void play(const trace::Launch& launch) {
    Slice slice = named_slice(launch, "launch");
    slice.starts_flow = launch.launch;
    if (launch.operations > 1)
      slice.arguments.emplace_back("operations", std::int64_t{launch.operations});
    sink_->slice(slice);
  }

  void play(const trace::Span& span) {
    const std::optional<std::string_view> category = category_of(span);
    if (!category) return;
    Slice slice = named_slice(span, *category);
    if (span.domain != trace::StringId{})
      slice.arguments.emplace_back("domain", (*defined_)[span.domain]);
    if (span.floats) slice.track = floating_track(span.track, slice);
    sink_->slice(slice);
  }

  void play(const trace::ThreadName& thread) {
    const std::string& name = thread_names_[{thread.pid, thread.tid}] = (*defined_)[thread.name];
    const auto known = tracks_.find({thread.pid, thread.tid, "", false});
    if (known == tracks_.end() || known->second.name == name) return;
    known->second.name = name;
    sink_->track(known->second);
  }

  void play(const trace::Counter& counter) {
    const std::string subject = subject_of((*defined_)[counter.track], *defined_);
    std::string name = (subject.empty() ? "" : subject + ": ") + (*defined_)[counter.name];
    if (counter.unit != trace::StringId{}) name += " (" + (*defined_)[counter.unit] + ")";
    const trace::Track& beside = (*defined_)[counter.track];
    sink_->counter(announce({0, beside.pid, (*defined_)[beside.process_name], std::nullopt, name,
                             true, subject, (*defined_)[counter.name], (*defined_)[counter.unit]}),
                   whole_ns(reader_->to_ns(counter.track, counter.time)), counter.value);
  }

  void play_phases(const PhaseLog& log) {
    std::uint64_t number = 0;
    for (const Phase& phase : log.phases()) {
      const trace::Track& thread = (*defined_)[phase.track];
      const std::string name =
          thread.tid == thread.pid ? "Phases" : "Phases of thread " + std::to_string(thread.tid);
      const std::string label = label_of(phase, *defined_);
      Slice slice = make_slice(side_track(phase.track, name).id, "phase", label, phase.time);
      slice.phase = ++number;
      slice.arguments = {{"tokens", cell(phase.known_tokens())},
                         {"segment", std::int64_t{phase.segment}}};
      if (phase.sequences.size() == 1 && phase.sequences[0].depth >= 0) {
        slice.arguments.emplace_back("depth", std::int64_t{phase.sequences[0].depth});
      }
      if (const double not_its_ns = phase.paused_ns + phase.probe_ns; not_its_ns > 0)
        slice.arguments.emplace_back("paused_ns", whole_ns(not_its_ns));
      if (phase.untouched) slice.arguments.emplace_back("untouched", std::int64_t{1});
      sink_->phase(slice, phase);
      segment_tracks_.try_emplace(phase.segment, phase.track);
    }
  }

  void play_tokens(const Summary& summary) {
    for (const TokenRow& token : summary.tokens) {
      std::string track = "Tokens of sequence " + std::to_string(token.sequence);
      if (summary.recording.segment_count > 1)
        track += ", segment " + std::to_string(token.segment);
      const std::string name = "token " + std::to_string(token.token);
      const std::uint64_t id = side_track(segment_tracks_[token.segment], track).id;
      Slice slice = make_slice(id, "token", name, token.time());
      // Rounding could make a token begin before the previous one ends.
      slice.begin_ns = std::max(slice.begin_ns, std::exchange(token_ends_[id], slice.end_ns));
      slice.end_ns = std::max(slice.begin_ns, slice.end_ns);
      if (token.depth) slice.arguments.emplace_back("depth", std::int64_t{*token.depth});
      sink_->slice(slice);
    }
  }

 private:
  // Slices on one track must nest, so work that overlaps on a queue takes further tracks.
  struct QueueLane {
    std::uint64_t track = 0;
    trace::Ticks free_from = 0;
    std::int64_t free_from_ns = 0;
  };

  template <class Work>
  void play_work(Slice slice, const Work& work) {
    slice.ends_flow = work.launch;
    slice.phase = number_of(work.phase);
    if (reader_->is_queue(work.track)) {
      constexpr std::size_t kMaxLanes = 64;
      std::vector<QueueLane>& lanes = queue_lanes_[work.track];
      auto lane = std::find_if(lanes.begin(), lanes.end(),
                               [&](const QueueLane& each) { return each.free_from <= work.begin; });
      const bool is_free = lane != lanes.end() || lanes.size() < kMaxLanes;
      if (lane == lanes.end()) {
        if (is_free) lanes.push_back({queue_track(work.track, lanes.size())});
        lane = lanes.end() - 1;
      }
      slice.track = lane->track;
      // Rounding, or a clock that was set, may place the start before the previous slice's end.
      if (is_free) slice.begin_ns = std::max(slice.begin_ns, lane->free_from_ns);
      slice.end_ns = std::max(slice.begin_ns, slice.end_ns);
      *lane = {lane->track, work.begin + work.duration, slice.end_ns};
    }
    sink_->slice(slice);
  }

  // Ranges that need not nest get tracks of their own. This finds the first that is free.
  std::uint64_t floating_track(trace::TrackId beside, const Slice& slice) {
    constexpr std::size_t kMaxLanes = 1024;
    std::vector<QueueLane>& lanes = floating_lanes_[(*defined_)[beside].pid];
    auto lane = std::ranges::find_if(
        lanes, [&](const QueueLane& each) { return each.free_from_ns <= slice.begin_ns; });
    if (lane == lanes.end()) {
      if (lanes.size() < kMaxLanes)
        lanes.push_back({side_track(beside, "Ranges " + std::to_string(lanes.size() + 1)).id});
      lane = lanes.end() - 1;
    }
    lane->free_from_ns = std::max(lane->free_from_ns, slice.end_ns);
    return lane->track;
  }

  std::uint64_t queue_track(trace::TrackId id, std::size_t lane) {
    const std::string name = queue_name((*defined_)[id], *defined_);
    return side_track(id, lane == 0 ? name : name + ", overlap " + std::to_string(lane)).id;
  }

  static Slice make_slice(std::uint64_t track, std::string_view category, std::string_view name,
                          Interval time) {
    return {track, category, name, whole_ns(time.begin), whole_ns(std::max(time.begin, time.end))};
  }

  template <class Named>
  Slice named_slice(const Named& event, std::string_view category) {
    Slice slice = make_slice(own_track(event.track), category, (*defined_)[event.name],
                             queue_order_.place(*reader_, event));
    slice.phase = number_of(event.phase);
    slice.source = event.track;
    return slice;
  }

  std::uint64_t number_of(trace::PhaseId id) const {
    const auto found = phase_numbers_.find(id);
    return found != phase_numbers_.end() ? found->second : 0;
  }

  Slice kernel_slice(trace::TrackId track, trace::KernelId id, Interval time) {
    const trace::Kernel& kernel = (*defined_)[id];
    Slice slice = make_slice(own_track(track), "kernel", (*defined_)[kernel.name], time);
    slice.source = track;
    slice.kernel = static_cast<std::uint64_t>(id);
    slice.device = (*defined_)[kernel.device];
    const auto add_text = [&](std::string_view key, const std::string& text) {
      if (!text.empty()) slice.arguments.emplace_back(key, text);
    };
    add_text("node", (*defined_)[kernel.node]);
    add_text("op", (*defined_)[kernel.op]);
    if (kernel.layer >= 0) slice.arguments.emplace_back("layer", std::int64_t{kernel.layer});
    add_text("backend", (*defined_)[kernel.backend]);
    add_text("shapes", defined_->describe_shapes(kernel));
    add_text("sizes", trace::Definitions::describe_sizes(kernel));
    return slice;
  }

  const TimelineTrack& announce(TimelineTrack track) {
    const auto [entry, is_new] = tracks_.try_emplace(
        {track.pid, track.tid, track.tid ? "" : track.name, track.is_counter}, track);
    if (is_new) {
      entry->second.id = tracks_.size();
      sink_->track(entry->second);
    }
    return entry->second;
  }

  std::uint64_t own_track(trace::TrackId id) {
    std::uint64_t& known = own_tracks_[id];
    if (known != 0) return known;
    const trace::Track& track = (*defined_)[id];
    const std::string& name =
        thread_names_.try_emplace({track.pid, track.tid}, (*defined_)[track.name]).first->second;
    known = track.kind == trace::TrackKind::kThread
                ? announce({0, track.pid, (*defined_)[track.process_name], track.tid, name}).id
                : queue_track(id, 0);
    return known;
  }

  // An extra track, such as for phases or tokens, in the same process as `beside`.
  const TimelineTrack& side_track(trace::TrackId beside, const std::string& name) {
    const trace::Track& track = (*defined_)[beside];
    return announce({0, track.pid, (*defined_)[track.process_name], std::nullopt, name});
  }

  const trace::Reader* reader_;
  const trace::Definitions* defined_;
  TimelineSink* sink_;
  std::map<std::tuple<std::int32_t, std::optional<std::int64_t>, std::string, bool>, TimelineTrack>
      tracks_;
  std::map<trace::TrackId, std::uint64_t> own_tracks_;
  QueueOrder queue_order_;
  std::map<trace::TrackId, std::vector<QueueLane>> queue_lanes_;
  std::map<std::int32_t, std::vector<QueueLane>> floating_lanes_;  // by process
  std::map<std::pair<std::int32_t, std::int64_t>, std::string> thread_names_;
  std::map<int, trace::TrackId> segment_tracks_;
  std::map<std::uint64_t, std::int64_t> token_ends_;
  std::unordered_map<trace::PhaseId, std::uint64_t> phase_numbers_;
};

}  // namespace

std::string queue_name(const trace::Track& queue, const trace::Definitions& defined) {
  const std::string& device = defined[queue.device];
  return defined[queue.name] + " #" + std::to_string(queue.tid) +
         (device.empty() ? "" : " of " + device);
}

RecordingFacts play_timeline(trace::Reader& reader, TimelineSink& sink) {
  Player player(reader, sink);
  Analyzer analyzer(reader, {});
  Classifier classifier(reader);
  while (std::optional<trace::Event> event = classifier.next()) {
    std::visit(
        [&](const auto& value) {
          if constexpr (requires { player.play(value); }) player.play(value);
        },
        *event);
    analyzer.add(std::move(*event));
  }
  Summary summary = analyzer.finish();
  player.play_phases(analyzer.log());
  player.play_tokens(summary);
  sink.finish(summary);
  return std::move(summary.recording);
}

}  // namespace lmprof::analysis
