// Writes the begin and end records of phases, and keeps each thread's current call and deferred
// end.
#include "probe/runtime/phases.h"

#include <algorithm>

#include "probe/runtime/marked_phases.h"
#include "probe/runtime/mirror.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/steps.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

struct ThreadPhases {
  PhaseCall call;
  Origin origin;
  std::uint64_t timed_operations;
  NameId deferred_name;
  abi::PhaseEndRecord deferred_end;
  void (*end_own_phases)();
  Id phase_to_mirror;
  NameId name_to_mirror;
  bool is_mirrored;
};

thread_local constinit ThreadPhases this_thread{};
std::atomic<Id> last_entered = 0;
void (*edge_observer)(bool) = nullptr;  // set before any hook can run

void tell_observer(bool thread_ends = false) {
  if (edge_observer != nullptr) [[unlikely]] {
    edge_observer(thread_ends);
  }
}

void withdraw_deferred_end() {
  if (abi::RingWriter* ring = thread_ring()) ring->deferred_end().clear();
}

bool call_was_left() {
  return this_thread.call.frame != nullptr && current_call(__builtin_frame_address(0)) == nullptr;
}

// The mirror (the profiler of `record --emit`) takes no timestamps, so it can't be told of an end
// that was deferred. It gets a range for each call of the phase instead.
void mirror_call(Id phase) {
  if (phase == 0 || phase != this_thread.phase_to_mirror || this_thread.is_mirrored) return;
  this_thread.is_mirrored = true;
  mirror->push(this_thread.name_to_mirror);
}

void end_mirrored_call() {
  if (!this_thread.is_mirrored) return;
  this_thread.is_mirrored = false;
  mirror->pop();
}

bool is_warmup(const abi::PhaseBeginRecord& begin, std::span<const abi::SequenceTokens> parts) {
  return begin.purpose == abi::Purpose::kWarmup ||
         (!parts.empty() && parts.front().input == abi::Input::kSpecialTokens &&
          parts.front().tokens > 1);
}

// Guesses from a batch's shape whether it is prefill or decode. The other profiler needs a name
// now, and can't wait for analysis.
NameId name_for_mirror(const abi::PhaseBeginRecord& begin,
                       std::span<const abi::SequenceTokens> parts) {
  static constinit StaticName warmup{"warmup"};
  static constinit StaticName encode{"encode"};
  static constinit StaticName prefill{"prefill"};
  static constinit StaticName decode{"decode"};
  static constinit StaticName mixed{"mixed"};
  if (begin.purpose == abi::Purpose::kEncoder) return encode.id();
  if (begin.name != phase_names::evaluate.id() || parts.empty()) return begin.name;
  if (is_warmup(begin, parts)) return warmup.id();
  const auto steps = std::ranges::count_if(parts, [&](const abi::SequenceTokens& part) {
    return begin.purpose == abi::Purpose::kStep || (part.tokens == 1 && part.depth != 0);
  });
  return (steps == 0 ? prefill : steps == std::ssize(parts) ? decode : mixed).id();
}

[[gnu::cold]] void mirror_phase(const abi::PhaseBeginRecord& begin,
                                std::span<const abi::SequenceTokens> parts) {
  end_mirrored_call();
  // These phases are written only after their first call has returned, which is too late to mirror.
  if (begin.name == phase_names::tokenize.id() || begin.name == phase_names::detokenize.id())
    return;
  this_thread.phase_to_mirror = begin.phase;
  this_thread.name_to_mirror = name_for_mirror(begin, parts);
  mirror_call(begin.phase);
}

}  // namespace

[[gnu::hot]] Id write_phase_begin(abi::PhaseBeginRecord begin,
                                  std::span<const abi::SequenceTokens> sequences) {
  end_deferred_phase();
  tell_observer();
  begin.phase = new_id();
  begin.untouched =
      is_step_untouched() && (is_in_step() || begin.detail != abi::PhaseDetail::kHostOnly);
  return emit(abi::Priority::kPhase, begin.time, begin, std::as_bytes(sequences)) ? begin.phase : 0;
}

[[gnu::hot]] Id begin_phase(abi::PhaseBeginRecord begin,
                            std::span<const abi::SequenceTokens> sequences) {
  tell_marked_phases(begin.name, !sequences.empty() && !is_warmup(begin, sequences));
  begin.phase = write_phase_begin(begin, sequences);
  if (mirror != nullptr) mirror_phase(begin, sequences);
  return begin.phase;
}

[[gnu::hot]] void end_phase(const abi::PhaseEndRecord& end) {
  if (end.phase == 0) return;
  if (end.phase == this_thread.phase_to_mirror) end_mirrored_call();
  emit(abi::Priority::kClosing, end.time, end);
  tell_observer();
}

void write_change(Id context, SequenceChange change, std::int32_t sequence, std::int32_t number) {
  if (context != 0)
    emit(abi::Priority::kPhase, now(),
         abi::SequenceChangeRecord{context, change, sequence, number});
}

void defer_phase_end(NameId name, const abi::PhaseEndRecord& end) {
  end_mirrored_call();
  this_thread.deferred_name = name;
  this_thread.deferred_end = end;
  if (abi::RingWriter* ring = end.phase != 0 ? thread_ring() : nullptr)
    ring->deferred_end().set(end);
}

abi::PhaseEndRecord* resume_deferred_phase(NameId name, Ticks time) {
  abi::PhaseEndRecord& end = this_thread.deferred_end;
  if (end.phase == 0 || this_thread.deferred_name != name ||
      time - end.time > session().ticks_per_ms) {
    return nullptr;
  }
  withdraw_deferred_end();
  end.paused += time - end.time;
  end.time = time;
  return &end;
}

[[gnu::hot]] void end_deferred_phase() {
  if (this_thread.deferred_end.phase == 0) return;
  end_phase(this_thread.deferred_end);
  reclaim_deferred_phase(this_thread.deferred_end.phase);
}

bool is_deferred(Id phase) { return phase != 0 && this_thread.deferred_end.phase == phase; }

bool reclaim_deferred_phase(Id phase) {
  if (!is_deferred(phase)) return false;
  this_thread.deferred_end.phase = 0;
  withdraw_deferred_end();
  return true;
}

void before_thread_ends(void (*end_own_phases)()) { this_thread.end_own_phases = end_own_phases; }

void end_phases_of_thread() {
  if (this_thread.end_own_phases != nullptr) this_thread.end_own_phases();
  end_deferred_phase();
  abandon_step();
  tell_observer(true);
}

void observe_phase_edges(void (*observer)(bool)) { edge_observer = observer; }

[[gnu::hot]] void enter_call(const PhaseCall& call) {
  this_thread.call = call;
  this_thread.origin = {.phase = call.phase};
  last_entered.store(call.phase, std::memory_order_relaxed);
  mirror_call(call.phase);
}

[[gnu::hot]] void leave_call() {
  end_mirrored_call();
  if (last_entered.load(std::memory_order_relaxed) == this_thread.call.phase)
    last_entered.store(0, std::memory_order_relaxed);
  this_thread.call = {};
  this_thread.origin = {};
}

void leave_calls_up_to(const void* frame) {
  if (this_thread.call.frame != nullptr && this_thread.call.frame <= frame) leave_call();
}

const PhaseCall* current_call(const void* frame) {
  const PhaseCall& call = this_thread.call;
  return call.frame != nullptr && frame < call.frame ? &call : nullptr;
}

Id engine_phase() { return call_was_left() ? 0 : this_thread.origin.phase; }

Origin current_origin() {
  Origin origin = call_was_left() ? Origin{} : this_thread.origin;
  if (origin.phase == 0) origin.phase = marked_phase();
  return origin;
}

Id latest_phase() {
  const Id phase = last_entered.load(std::memory_order_relaxed);
  return phase != 0 ? phase : latest_marked_phase();
}

void count_timed_operation() {
  ++this_thread.timed_operations;
  charge_step(op_costs::kGpuLaunch);
}

std::uint64_t timed_operations() { return this_thread.timed_operations; }
void set_step(NameId step) { this_thread.origin.step = step; }

void set_node(std::uint64_t graph, std::uint32_t node) {
  this_thread.origin.graph = graph;
  this_thread.origin.node = node;
}

void forget_phases() {
  this_thread = {};
  forget_steps();
}

}  // namespace lmprof::probe
