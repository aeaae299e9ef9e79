// Tracks how each thread's markers nest, and writes each as a span, a phase or an op.
#include "probe/markers/marker.h"

#include <array>
#include <cmath>

#include "probe/markers/op_descriptions.h"
#include "probe/runtime/marked_phases.h"
#include "probe/runtime/mirror.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::markers {
namespace {

constexpr std::uint32_t kTrackedDepth = 32;

// A thread's stack of open markers. It tells whether a marker ends in the order in which it began.
struct Nesting {
  std::uint32_t depth;
  std::array<std::uint32_t, kTrackedDepth> serials;  // of the innermost open markers, by depth

  std::uint32_t& serial_at(std::uint32_t level) { return serials[level % kTrackedDepth]; }
};

// Ops have a stack of their own, so that a range that overlaps an op can't spoil the op's time.
struct ThreadState {
  std::uint32_t number;  // counts from 1; 0 until the thread's first marker
  std::uint32_t last_serial;
  // Time spent in ops so far, with nested ops counted once. It lies between the counts, or the
  // compiler would load two at once, which stalls after a store to one of them.
  Ticks in_ops;
  Nesting ranges;
  Nesting ops;

  std::uint32_t innermost_op() { return ops.depth > 0 ? ops.serial_at(ops.depth - 1) : 0; }
};

std::atomic<std::uint32_t> threads = 0;
thread_local constinit ThreadState this_thread{};
constinit StaticName counter_quantity{"value"};

// False if the marker is left out.
bool open(Marker& marker, MarkerKind kind, NameId name) {
  leave_out(marker);
  if (level() == Level::kOff) return false;
  if (name == 0) [[unlikely]] {
    count_dropped(abi::Dropped::kNoName);
    return false;
  }
  ThreadState& thread = this_thread;
  if (thread.number == 0) thread.number = threads.fetch_add(1, std::memory_order_relaxed) + 1;
  marker.kind = kind;
  marker.thread = thread.number;
  Nesting& nesting = kind == MarkerKind::kOp ? thread.ops : thread.ranges;
  marker.depth = nesting.depth++;
  marker.serial = ++thread.last_serial;
  if (kind != MarkerKind::kOp) marker.extra = std::uint64_t{thread.innermost_op()} << 32;
  // Only kTrackedDepth serials are kept. Deeper ops are assumed to nest properly. Deeper ranges
  // overwrite outer ones, which at worst puts an outer range on a track of its own.
  if (kind != MarkerKind::kOp || marker.depth < kTrackedDepth)
    nesting.serial_at(marker.depth) = marker.serial;
  marker.epoch = marker_epoch.load(std::memory_order_relaxed);
  if (abi::RingWriter* ring = thread_ring()) ring->count_open_markers(1);
  return true;
}

bool is_recorded(const Marker& marker) {
  if (marker.kind == MarkerKind::kNotBegun) [[unlikely]] {
    count_dropped(abi::Dropped::kEndWithoutBegin);
    return false;
  }
  return marker.kind != MarkerKind::kLeftOut &&
         marker.epoch == marker_epoch.load(std::memory_order_relaxed);
}

// Takes the marker off its stack. Returns whether it nested properly among the others of this
// thread.
bool close(const Marker& marker, abi::RingWriter* ring) {
  if (ring != nullptr) ring->count_open_markers(-1);
  ThreadState& thread = this_thread;
  if (marker.thread != thread.number) return false;
  if (marker.is_mirrored && mirror != nullptr) mirror->pop();
  const bool is_op = marker.kind == MarkerKind::kOp;
  Nesting& nesting = is_op ? thread.ops : thread.ranges;
  const bool is_trusted = is_op && marker.depth >= kTrackedDepth;
  if (marker.depth >= nesting.depth ||
      (!is_trusted && nesting.serial_at(marker.depth) != marker.serial))
    return false;
  nesting.depth = marker.depth;
  return is_op || marker.extra >> 32 == thread.innermost_op();
}

// False inside an engine's call, which is a phase already and can't be cut in two. The marker then
// stays a range.
[[gnu::noinline]] bool become_phase(Marker& marker, NameId name) {
  if (engine_phase() != 0) return false;
  marker.begin = now();
  const MarkedPhase phase = begin_marked_phase(name, marker.begin);
  marker.phase = phase.id;
  marker.slot = phase.slot;
  return phase.id != 0;
}

void become_range(Marker& marker) {
  marker.kind = MarkerKind::kRange;
  marker.phase = current_origin().phase;
  marker.begin = now();
}

void end_op(const Marker& marker, Ticks time, bool nests) {
  const Ticks duration = time > marker.begin ? time - marker.begin : 0;
  const Ticks inner = nests ? std::min(this_thread.in_ops - marker.extra, duration) : 0;
  if (nests) this_thread.in_ops += duration - inner;
  emit(abi::Priority::kKernel, time, abi::OpRecord{marker.begin, inner, marker.what, marker.phase});
}

}  // namespace

void begin_range(Marker& marker, const Label& label, NameId domain) {
  if (!open(marker, MarkerKind::kRangeAndPhase, label.name)) return;
  marker.what = std::uint64_t{domain} << 32 | label.name;
  marker.extra |= label.tokens;
  if (label.phase == 0 || !become_phase(marker, label.phase)) become_range(marker);
}

void begin_phase(Marker& marker, const Label& label) {
  if (!open(marker, MarkerKind::kPhase, label.name)) return;
  marker.what = label.name;
  if (!become_phase(marker, label.name)) become_range(marker);
}

void begin_op(Marker& marker, const Op& op, Id phase) {
  if (level() != Level::kKernel) return leave_out(marker);
  const std::uint64_t identity = op.name != 0 ? describe_once(op, phase) : 0;
  if (op.name != 0 && identity == 0) return leave_out(marker);
  if (!open(marker, MarkerKind::kOp, op.name)) return;
  marker.what = identity;
  marker.extra = this_thread.in_ops;
  marker.phase = phase;
  marker.begin = now();
}

void mirror_marker(Marker& marker, NameId name) {
  if (mirror == nullptr || marker.kind == MarkerKind::kLeftOut) return;
  marker.is_mirrored = true;
  mirror->push(name);
}

void end(const Marker& marker, std::uint32_t tokens, bool failed) {
  const Ticks time = now();
  if (!is_recorded(marker)) return;
  abi::RingWriter* ring = thread_ring();
  const bool nests = close(marker, ring);
  if (marker.kind == MarkerKind::kOp) return end_op(marker, time, nests);
  if (marker.kind != MarkerKind::kPhase) {
    emit_to(ring, abi::Priority::kDescription, time,
            abi::SpanRecord{marker.begin, time, marker.phase, static_cast<NameId>(marker.what),
                            abi::SpanKind::kMarker, static_cast<NameId>(marker.what >> 32),
                            nests ? 0U : 1U});
  }
  if (marker.kind == MarkerKind::kRange) return;
  if (marker.kind == MarkerKind::kRangeAndPhase) tokens = static_cast<std::uint32_t>(marker.extra);
  end_marked_phase({marker.phase, marker.slot}, time, tokens, failed);
}

void end_unrecorded(const Marker& marker) {
  if (is_recorded(marker)) close(marker, thread_ring());
}

void abandon(const Marker& marker) {
  if (marker.kind == MarkerKind::kPhase || marker.kind == MarkerKind::kRangeAndPhase)
    abandon_marked_phase({marker.phase, marker.slot});
}

void count(const char* name, double value, const char* unit) {
  if (level() == Level::kOff) return;
  const Label subject = label_for(name);
  if (subject.name == 0) return count_dropped(abi::Dropped::kNoName);
  if (!std::isfinite(value)) return count_dropped(abi::Dropped::kNotANumber);
  if (subject.number == 0) return;  // readings of different things can't share a name
  const Ticks time = now();
  emit(abi::Priority::kDescription, time,
       abi::CounterRecord{time, value, counter_quantity.id(), label_for(unit).name, subject.name});
}

void name_thread(std::int32_t tid, const char* name) {
  if (const Label label = label_for(name); label.number != 0 && level() != Level::kOff)
    emit(abi::Priority::kPhase, now(), abi::ThreadNameRecord{tid, label.name});
}

}  // namespace lmprof::probe::markers
