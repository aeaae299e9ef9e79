// Sorts events into those that an outline keeps and those that it only sums up.
#include "record/flight/outline.h"

#include <algorithm>

namespace lmprof::record {
namespace {

template <class Event, class... Kinds>
concept IsOneOf = (std::same_as<Event, Kinds> || ...);

// Builds are rare and explain slow tokens, and a phase's time depends on an unclaimed result.
bool is_detail(const trace::Span& span) {
  return span.kind != trace::SpanKind::kBuild && span.kind != trace::SpanKind::kResultUnclaimed;
}

}  // namespace

void Outline::encode(const trace::Event& event) {
  chunk_.add(event, writer_->definitions());
  if (chunk_.is_full()) end_chunk();
}

void Outline::drop(trace::TrackId track, trace::PhaseId phase, std::size_t ops, trace::Ticks end) {
  const bool is_queue = writer_->definitions()[track].kind == trace::TrackKind::kQueue;
  if (phase == 0 || (ops == 0 && !is_queue)) return;
  trace::DroppedWork& work =
      dropped_.try_emplace({phase, track}, trace::DroppedWork{track, phase}).first->second;
  work.ops += static_cast<std::uint32_t>(ops);
  if (is_queue) work.end = std::max(work.end, end);
}

void Outline::add(const trace::Event& event) {
  using namespace trace;
  std::visit(
      [&]<class Kind>(const Kind& value) {
        if constexpr (IsOneOf<Kind, PhaseBegin, GraphRun, KernelSpan, Transfer, Launch, Span>) {
          if (stays_whole(value.phase)) return this->encode(event);
        }
        if constexpr (std::same_as<Kind, PhaseBegin>) {
          PhaseBegin begin = value;
          begin.thinned = true;
          if (begin.detail != PhaseDetail::kHostOnly) begin.detail = PhaseDetail::kKernelsLeftOut;
          this->encode(std::move(begin));
        } else if constexpr (std::same_as<Kind, GraphRun>) {
          if (value.lane == 0) drop(value.track, value.phase, value.durations.size(), 0);
        } else if constexpr (IsOneOf<Kind, KernelSpan, Transfer>) {
          drop(value.track, value.phase, std::same_as<Kind, KernelSpan> ? 1 : 0,
               value.begin + value.duration);
        } else if constexpr (std::same_as<Kind, Span>) {
          if (!is_detail(value)) this->encode(event);
        } else if constexpr (!IsOneOf<Kind, Launch, Attachment>) {
          this->encode(event);
        }
      },
      event);
}

// Analysis keeps a phase open for its device's work only for a while.
void Outline::end_round() {
  for (const auto& [key, work] : std::exchange(dropped_, {})) encode(work);
}

void Outline::end_chunk() {
  if (chunk_.payload().empty()) return;
  // Its events are in the slice too, so none is lost with it.
  if (const auto written = writer_->write_chunk(chunk_.payload(), trace::ChunkKind::kOutline, 0)) {
    chunks_.push_back(*written);
  } else {
    was_refused_ = true;
  }
  chunk_.start_next_chunk();
}

std::vector<trace::Extent> Outline::end_slice(std::uint64_t begin_ns, std::uint64_t end_ns) {
  end_round();
  encode(trace::Thinned{begin_ns, end_ns});
  end_chunk();
  if (std::exchange(was_refused_, false)) chunks_.clear();
  return std::exchange(chunks_, {});
}

}  // namespace lmprof::record
