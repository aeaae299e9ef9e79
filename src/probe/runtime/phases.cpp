#include "probe/runtime/phases.h"

#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

struct ThreadPhases {
  PhaseCall call;
  NameId lingering_name;
  abi::PhaseEndRecord lingering_end;
};

thread_local constinit ThreadPhases this_thread{};

}  // namespace

Id begin_phase(abi::PhaseBeginRecord begin, std::span<const abi::SequenceTokens> sequences) {
  end_lingering_phase();
  begin.phase = new_id();
  return emit(abi::Room::kPhase, begin.time, begin, std::as_bytes(sequences)) ? begin.phase : 0;
}

void end_phase(const abi::PhaseEndRecord& end) {
  if (end.phase != 0) emit(abi::Room::kClosing, end.time, end);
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

void enter_call(const PhaseCall& call) { this_thread.call = call; }

void leave_call() { this_thread.call = {}; }

const PhaseCall* current_call(const void* frame) {
  const PhaseCall& call = this_thread.call;
  return call.frame != nullptr && frame < call.frame ? &call : nullptr;
}

void forget_phases() { this_thread = {}; }

}  // namespace lmprof::probe
