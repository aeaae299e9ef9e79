#include "probe/runtime/phases.h"

#include "probe/runtime/origin.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

struct ThreadPhases {
  PhaseCall call;
  Origin origin;
  std::uint64_t timed_operations;
  NameId lingering_name;
  abi::PhaseEndRecord lingering_end;
  void (*end_own_phases)();
};

thread_local constinit ThreadPhases this_thread{};
std::atomic<Id> last_entered = 0;
void (*edge_observer)(bool) = nullptr;  // set before any hook can run

void tell_observer(bool thread_ends = false) {
  if (edge_observer != nullptr) [[unlikely]] {
    edge_observer(thread_ends);
  }
}

}  // namespace

Id begin_phase(abi::PhaseBeginRecord begin, std::span<const abi::SequenceTokens> sequences) {
  end_lingering_phase();
  tell_observer();
  begin.phase = new_id();
  return emit(abi::Room::kPhase, begin.time, begin, std::as_bytes(sequences)) ? begin.phase : 0;
}

void end_phase(const abi::PhaseEndRecord& end) {
  if (end.phase == 0) return;
  emit(abi::Room::kClosing, end.time, end);
  tell_observer();
}

void linger(NameId name, const abi::PhaseEndRecord& end) {
  this_thread.lingering_name = name;
  this_thread.lingering_end = end;
}

abi::PhaseEndRecord* resume_lingering_phase(NameId name, Ticks time) {
  abi::PhaseEndRecord& end = this_thread.lingering_end;
  if (end.phase == 0 || this_thread.lingering_name != name ||
      time - end.time > session().ticks_per_ms) {
    return nullptr;
  }
  end.paused += time - end.time;
  end.time = time;
  return &end;
}

void end_lingering_phase() {
  end_phase(this_thread.lingering_end);
  this_thread.lingering_end.phase = 0;
}

bool is_lingering(Id phase) { return phase != 0 && this_thread.lingering_end.phase == phase; }

bool reclaim_lingering_phase(Id phase) {
  const bool lingers = is_lingering(phase);
  if (lingers) this_thread.lingering_end.phase = 0;
  return lingers;
}

void before_thread_ends(void (*end_own_phases)()) { this_thread.end_own_phases = end_own_phases; }

void end_phases_of_thread() {
  if (this_thread.end_own_phases != nullptr) this_thread.end_own_phases();
  end_lingering_phase();
  tell_observer(true);
}

void observe_phase_edges(void (*observer)(bool)) { edge_observer = observer; }

void enter_call(const PhaseCall& call) {
  this_thread.call = call;
  this_thread.origin = {.phase = call.phase};
  last_entered.store(call.phase, std::memory_order_relaxed);
}

void leave_call() {
  if (latest_phase() == this_thread.call.phase) last_entered.store(0, std::memory_order_relaxed);
  this_thread.call = {};
  this_thread.origin = {};
}

const PhaseCall* current_call(const void* frame) {
  const PhaseCall& call = this_thread.call;
  return call.frame != nullptr && frame < call.frame ? &call : nullptr;
}

Origin current_origin() {
  const bool call_was_left =
      this_thread.call.frame != nullptr && current_call(__builtin_frame_address(0)) == nullptr;
  return call_was_left ? Origin{} : this_thread.origin;
}

Id latest_phase() { return last_entered.load(std::memory_order_relaxed); }
void count_timed_operation() { ++this_thread.timed_operations; }
std::uint64_t timed_operations() { return this_thread.timed_operations; }
void set_step(NameId step) { this_thread.origin.step = step; }

void set_node(std::uint64_t graph, std::uint32_t node) {
  this_thread.origin.graph = graph;
  this_thread.origin.node = node;
}

void forget_phases() { this_thread = {}; }

}  // namespace lmprof::probe
