#include "analysis/timeline.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "analysis/analyzer.h"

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

  void play(const trace::GraphRun& run) {
    trace::Ticks ticks = run.begin;
    double begin = reader_->to_ns(run.track, ticks);
    const std::vector<trace::KernelId>& kernels = (*defined_)[run.graph].kernels;
    for (std::size_t place = 0; place < kernels.size(); ++place) {
      ticks += run.durations[place];
      const double end = reader_->to_ns(run.track, ticks);
      if (kernels[place] != trace::KernelId{}) {
        Slice slice = kernel_slice(run.track, kernels[place], {begin, end});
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
    Slice slice = kernel_slice(span.track, span.kernel, interval_of(span));
    slice.ends_flow = span.launch;
    sink_->slice(slice);
  }

  void play(const trace::Transfer& transfer) {
    Slice slice = named_slice(transfer, "transfer");
    slice.arguments.emplace_back("bytes", static_cast<std::int64_t>(transfer.bytes));
    slice.ends_flow = transfer.launch;
    sink_->slice(slice);
  }

  void play(const trace::Launch& launch) {
    Slice slice = named_slice(launch, "launch");
    slice.starts_flow = launch.launch;
    sink_->slice(slice);
  }

  void play(const trace::Span& span) {
    const bool is_step = span.kind == trace::SpanKind::kStep;
    const bool is_marker = span.kind == trace::SpanKind::kMarker;
    sink_->slice(named_slice(span, is_step ? "step" : is_marker ? "marker" : "unobserved"));
  }

  void play(const trace::Counter& counter) {
    std::string name = (*defined_)[counter.name];
    if (counter.unit != trace::StringId{}) name += " (" + (*defined_)[counter.unit] + ")";
    sink_->counter(side_track(counter.track, name, true),
                   whole_ns(reader_->to_ns(counter.track, counter.time)), counter.value);
  }

  void play_phases(const PhaseLog& log) {
    for (const Phase& phase : log.phases()) {
      const trace::Track& thread = (*defined_)[phase.track];
      const std::string name =
          thread.tid == thread.pid ? "Phases" : "Phases of thread " + std::to_string(thread.tid);
      const std::string label = label_of(phase, *defined_);
      Slice slice = make_slice(side_track(phase.track, name).id, "phase", label, phase.time);
      slice.arguments = {{"tokens", std::int64_t{phase.tokens}},
                         {"segment", std::int64_t{phase.segment}}};
      if (phase.sequences.size() == 1 && phase.sequences[0].depth >= 0) {
        slice.arguments.emplace_back("depth", std::int64_t{phase.sequences[0].depth});
      }
      if (phase.paused_ns > 0) slice.arguments.emplace_back("paused_ns", whole_ns(phase.paused_ns));
      sink_->slice(slice);
      segment_tracks_.try_emplace(phase.segment, phase.track);
    }
  }

  void play_tokens(const Summary& summary) {
    for (const TokenRow& token : summary.tokens) {
      std::string track = "Tokens of sequence " + std::to_string(token.sequence);
      if (summary.recording.segment_count > 1)
        track += ", segment " + std::to_string(token.segment);
      const std::string name = "token " + std::to_string(token.token);
      // Back to back: the start is the last end itself, so that rounding can't make them overlap.
      const std::uint64_t id = side_track(segment_tracks_[token.segment], track).id;
      Slice slice =
          make_slice(id, "token", name,
                     {(token.end_ms - token.latency_ms) * kNsPerMs, token.end_ms * kNsPerMs});
      slice.begin_ns = std::max(slice.begin_ns, std::exchange(token_ends_[id], slice.end_ns));
      slice.end_ns = std::max(slice.begin_ns, slice.end_ns);
      if (token.depth) slice.arguments.emplace_back("depth", std::int64_t{*token.depth});
      sink_->slice(slice);
    }
  }

 private:
  template <class Timed>
  Interval interval_of(const Timed& event) const {
    return {reader_->to_ns(event.track, event.begin),
            reader_->to_ns(event.track, event.begin + event.duration)};
  }

  static Slice make_slice(std::uint64_t track, std::string_view category, std::string_view name,
                          Interval time) {
    return {track, category, name, whole_ns(time.begin), whole_ns(std::max(time.begin, time.end))};
  }

  template <class Named>
  Slice named_slice(const Named& event, std::string_view category) {
    return make_slice(own_track(event.track), category, (*defined_)[event.name],
                      interval_of(event));
  }

  Slice kernel_slice(trace::TrackId track, trace::KernelId id, Interval time) {
    const trace::Kernel& kernel = (*defined_)[id];
    Slice slice = make_slice(own_track(track), "kernel", (*defined_)[kernel.name], time);
    const auto add_text = [&](std::string_view key, const std::string& text) {
      if (!text.empty()) slice.arguments.emplace_back(key, text);
    };
    add_text("op", (*defined_)[kernel.op]);
    if (kernel.layer >= 0) slice.arguments.emplace_back("layer", std::int64_t{kernel.layer});
    add_text("backend", (*defined_)[kernel.backend]);
    add_text("shapes", defined_->describe_shapes(kernel));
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
    const std::string& name = (*defined_)[track.name];
    known = track.kind == trace::TrackKind::kThread
                ? announce({0, track.pid, (*defined_)[track.process_name], track.tid, name}).id
                : side_track(id, name + " #" + std::to_string(track.tid)).id;
    return known;
  }

  // A track in the same process as `beside`, which is no thread's own.
  const TimelineTrack& side_track(trace::TrackId beside, const std::string& name,
                                  bool is_counter = false) {
    const trace::Track& track = (*defined_)[beside];
    return announce(
        {0, track.pid, (*defined_)[track.process_name], std::nullopt, name, is_counter});
  }

  const trace::Reader* reader_;
  const trace::Definitions* defined_;
  TimelineSink* sink_;
  std::map<std::tuple<std::int32_t, std::optional<std::int64_t>, std::string, bool>, TimelineTrack>
      tracks_;
  std::map<trace::TrackId, std::uint64_t> own_tracks_;
  std::map<int, trace::TrackId> segment_tracks_;
  std::map<std::uint64_t, std::int64_t> token_ends_;
};

}  // namespace

RecordingFacts play_timeline(trace::Reader& reader, TimelineSink& sink) {
  Player player(reader, sink);
  Analyzer analyzer(reader, {});
  while (std::optional<trace::Event> event = reader.next()) {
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
  sink.finish(summary.recording);
  return std::move(summary.recording);
}

}  // namespace lmprof::analysis
