// Buffers the events of another tool's trace, then writes them in the order that analysis needs.
#include "import/traces/conversion.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "facts/facts.h"
#include "import/errors.h"
#include "import/traces/numbers.h"
#include "trace/limits.h"

namespace lmprof::import {

std::string_view within_name_limit(std::string_view text) {
  if (text.size() <= trace::kMaxNameBytes) return text;
  refuse_past_limit("a name or a list of sizes", trace::kMaxNameBytes, "bytes",
                    "Shorten it, or remove its event.");
}

trace::StringId Conversion::name(std::string_view words) {
  if (const auto found = names_.find(words); found != names_.end()) return found->second;
  const trace::StringId id = writer_->intern(within_name_limit(words));
  names_.emplace(text(id), id);
  return id;
}

// Trace viewers need positive numbers as ids. Any other id gets a number above Linux's largest pid.
std::int32_t Conversion::number_for(std::string_view id) {
  constexpr std::int32_t kFirstMadeUp = 1 << 22;
  const std::int64_t number = whole_number(id).value_or(0);
  if (number > 0 && number < kFirstMadeUp) return static_cast<std::int32_t>(number);
  const auto next = kFirstMadeUp + static_cast<std::int32_t>(made_up_numbers_.size());
  return made_up_numbers_.try_emplace(std::string(id), next).first->second;
}

trace::TrackId Conversion::thread(std::string_view pid, std::string_view tid) {
  auto& last = last_thread_;
  if (last.track != trace::TrackId{} && last.tid == tid && last.pid == pid) return last.track;
  last.pid = pid;
  last.tid = tid;
  trace::TrackId& track = threads_[last.pid + '"' + last.tid];
  if (track == trace::TrackId{}) {
    track = writer_->intern(trace::Track{.kind = trace::TrackKind::kThread,
                                         .pid = number_for(pid),
                                         .tid = number_for(tid),
                                         .process_name = name("process " + last.pid),
                                         .name = name("thread " + last.tid)});
  }
  return last.track = track;
}

trace::TrackId Conversion::queue(trace::StringId device, trace::StringId stream) {
  trace::TrackId& track = queues_[{device, stream}];
  if (track == trace::TrackId{}) {
    track = writer_->intern(trace::Track{.kind = trace::TrackKind::kQueue,
                                         .pid = number_for("GPUs"),
                                         .tid = number_for(text(stream)),
                                         .process_name = name("GPUs"),
                                         .name = name("queue"),
                                         .device = device});
  }
  return track;
}

void Conversion::cover(const Range& range) {
  first_ns_ = std::min(first_ns_, range.begin);
  last_ns_ = std::max(last_ns_, range.end());
}

void Conversion::add_marker(const Range& range) {
  cover(range);
  markers_.push_back(range);
}

void Conversion::add_floating_marker(const Range& range) {
  cover(range);
  floating_markers_.push_back(range);
}

trace::PhaseId Conversion::add_phase(ForeignPhase phase) {
  cover(phase.range);
  phases_.push_back(std::move(phase));
  return phases_.size();
}

trace::LaunchId Conversion::add_launch(const Range& call, trace::PhaseId phase) {
  cover(call);
  launches_.push_back({call, phase});
  return launches_.size();
}

void Conversion::add_work(const Work& work) {
  cover(work.range);
  if (work.launch != 0) ++launches_[work.launch - 1].unwritten_operations;
  work_.push_back(work);
}

void Conversion::add_calls(const Work& all, std::uint64_t count) {
  cover(all.range);
  calls_.emplace_back(all, count);
}

void Conversion::write_facts() {
  // A time before 2010 is no Unix time: it counts from boot, or from the profiler's start.
  constexpr std::int64_t kYear2010Ns = 1'262'304'000'000'000'000;
  if (const std::int64_t unix_ns = base_unix_ns_ + first_ns_; unix_ns > kYear2010Ns) {
    writer_->write(trace::RecordingBegin{.unix_ns = unix_ns});
  }
  for (const char* key : {facts::kSource, facts::kEngine}) {
    writer_->write(trace::Property{.key = name(key), .text = name(source_)});
  }
  for (const std::string& words : notes_) writer_->write(trace::Note{name(words)});
  for (const auto& [what, count] : losses_) {
    if (count > 0) writer_->write(trace::Loss{name(what), count});
  }
}

void Conversion::write_phase(trace::PhaseId id) {
  ForeignPhase& phase = phases_[id - 1];
  const Range& range = phase.range;
  writer_->write(trace::PhaseBegin{id, range.track, ticks(range.begin), range.name, 1, phase.detail,
                                   std::move(phase.sequences)});
  writer_->write(trace::PhaseEnd{id, range.track, ticks(range.end()), 0, phase.tokens, 1});
}

void Conversion::write_work(const Work& work) {
  if (work.launch != 0) {
    auto& [call, phase, operations] = launches_[work.launch - 1];
    if (operations > 0) {
      writer_->write(trace::Launch{call.track, call.name, phase, work.launch, ticks(call.begin),
                                   static_cast<trace::Ticks>(call.duration),
                                   std::exchange(operations, 0)});
    }
  }
  const Range& range = work.range;
  const trace::Ticks begin = ticks(range.begin);
  const auto duration = static_cast<trace::Ticks>(range.duration);
  const auto write_span = [&](trace::SpanKind kind) {
    writer_->write(trace::Span{range.track, kind, range.name, work.phase, begin, duration});
  };
  switch (work.kind) {
    case Work::Kind::kKernel:
      return writer_->write(trace::KernelSpan{range.track, work.kernel, work.phase, work.launch,
                                              begin, duration, work.queued_before,
                                              work.submitted_before});
    case Work::Kind::kCopy:
      return writer_->write(trace::Transfer{range.track, range.name, work.phase, work.launch, begin,
                                            duration, work.bytes});
    case Work::Kind::kStep:
      return write_span(trace::SpanKind::kStep);
    case Work::Kind::kUnobserved:
      return write_span(trace::SpanKind::kUnobserved);
    case Work::Kind::kDeviceWait:
      return write_span(trace::SpanKind::kDeviceWait);
  }
}

// The analysis remembers only recent phases and launches. So each piece of work is written at the
// time of its launch, right after its phase, however much later it ran.
void Conversion::write_in_order() {
  struct Turn {
    std::int64_t asked_ns;
    bool is_work;  // else a phase, which goes before its work
    std::int64_t begin_ns;
    std::size_t place;
    auto key() const { return std::tie(asked_ns, is_work, begin_ns, place); }
  };
  std::vector<Turn> turns;
  turns.reserve(phases_.size() + work_.size());
  for (std::size_t place = 0; place < phases_.size(); ++place) {
    turns.push_back({phases_[place].range.begin, false, 0, place});
  }
  for (std::size_t place = 0; place < work_.size(); ++place) {
    const Work& work = work_[place];
    std::int64_t asked_ns =
        work.launch != 0 ? launches_[work.launch - 1].call.begin : work.range.begin;
    if (work.phase != 0) asked_ns = std::max(asked_ns, phases_[work.phase - 1].range.begin);
    turns.push_back({asked_ns, true, work.range.begin, place});
  }
  std::ranges::stable_sort(turns, {}, &Turn::key);
  for (const Turn& turn : turns) {
    turn.is_work ? write_work(work_[turn.place]) : write_phase(turn.place + 1);
  }
}

void Conversion::write_calls() {
  for (const auto& [all, count] : calls_) {
    Work call = all;
    for (auto left = static_cast<std::int64_t>(count); left > 0; --left) {
      call.range.duration = (all.range.end() - call.range.begin) / left;
      write_work(call);
      call.range.begin = call.range.end();
    }
  }
}

void Conversion::finish(bool is_cut) {
  if (first_ns_ > last_ns_) first_ns_ = last_ns_ = 0;
  write_facts();
  write_in_order();
  write_calls();
  for (const bool floats : {false, true}) {
    for (const Range& marker : floats ? floating_markers_ : markers_) {
      writer_->write(trace::Span{marker.track,
                                 trace::SpanKind::kMarker,
                                 marker.name,
                                 0,
                                 ticks(marker.begin),
                                 static_cast<trace::Ticks>(marker.duration),
                                 {},
                                 floats});
    }
  }
  if (!is_cut) writer_->write(trace::RecordingEnd{ticks(last_ns_)});
  writer_->flush();
}

}  // namespace lmprof::import
