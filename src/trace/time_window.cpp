// Finds the ends of a chunk's phases, and sets each evaluation's time against the window.
#include "trace/time_window.h"

#include <algorithm>

#include "trace/codec.h"

namespace lmprof::trace {
namespace {

// Later snapshots of a clock may still move a time, though by far less than this.
constexpr double kWindowMarginNs = 1e9;
// Where only some steps are timed, each is compared with the timed ones around it, however far off.
// So nothing is left out of such a trace, nor before it is clear that this is none.
constexpr std::uint64_t kStepsToTell = 256;

}  // namespace

void TimeWindow::start_chunk(std::string_view records) {
  ends_.clear();
  auto ignore = [](auto&, std::uint64_t) {};
  for (ByteSource source(records); !source.empty();) {
    const std::uint64_t record = source.varint();
    ByteSource payload(source.sized());
    if (record != PhaseEnd::kRecord) continue;
    PhaseEnd end;
    decode_fields(payload, end, ignore);
    if (!payload.failed()) ends_.try_emplace(end.phase, end.time);
  }
}

void TimeWindow::add(const PhaseBegin& begin, ClockId clock, const Clocks& clocks) {
  const double begin_ns = clocks.to_ns(clock, begin.time);
  if (begin_ns >= from_ns_ - kWindowMarginNs && begin_ns < to_ns_ + kWindowMarginNs) {
    open_.insert(begin.phase);
    left_out_ = 0;
  }
  if (begin.detail == PhaseDetail::kHostOnly) return;
  has_untouched_steps_ |= begin.untouched;
  if (has_untouched_steps_ || ++timed_steps_ <= kStepsToTell || !open_.empty()) return;
  // A phase without an end lasts until its last work, which must then be read.
  const auto end = ends_.find(begin.phase);
  const bool is_outside =
      end != ends_.end() && (clocks.to_ns(clock, end->second) < from_ns_ - kWindowMarginNs ||
                             begin_ns > until_ns_ + kWindowMarginNs);
  left_out_ = is_outside ? begin.phase : 0;
}

void TimeWindow::add(const PhaseEnd& end, ClockId clock, const Clocks& clocks) {
  if (!open_.empty() && open_.erase(end.phase) > 0)
    until_ns_ = std::max(until_ns_, clocks.to_ns(clock, end.time));
}

}  // namespace lmprof::trace
