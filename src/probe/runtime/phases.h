// Writes phases, and knows which one each thread is in.
#pragma once

#include <span>

#include "probe/runtime/names.h"

namespace lmprof::probe {

namespace phase_names {
inline constinit StaticName load{"load"};
inline constinit StaticName tokenize{"tokenize"};
inline constinit StaticName evaluate{"evaluate"};  // any batch, until analysis has classified it
inline constinit StaticName sampling{"sampling"};
inline constinit StaticName detokenize{"detokenize"};
}  // namespace phase_names

// Gives the phase its id. The id is none if the record was lost, and ending it then does nothing.
Id begin_phase(abi::PhaseBeginRecord begin, std::span<const abi::SequenceTokens> sequences = {});
void end_phase(const abi::PhaseEndRecord& end);
// As begin_phase, for a phase that is not an engine's.
Id write_phase_begin(abi::PhaseBeginRecord begin, std::span<const abi::SequenceTokens> sequences);

// What happened to a sequence between batches, or with kNotKnown, to all of the context's.
using SequenceChange = abi::SequenceChangeRecord::Kind;
void write_change(Id context, SequenceChange change, std::int32_t sequence = abi::kNotKnown,
                  std::int32_t number = 0);

// Some phases are a run of calls whose last one can't be recognised. Such a phase lingers: its end
// is written when the thread begins another phase or exits, unless a further call resumes it.
void linger(NameId name, const abi::PhaseEndRecord& end);
// The end to extend, if a phase of that name lingers and its last call was a moment ago. The time
// from that call to `time` is added to its pause.
abi::PhaseEndRecord* resume_lingering_phase(NameId name, Ticks time);
void end_lingering_phase();
bool is_lingering(Id phase);
// Leaves it to the caller to end the phase. False if it doesn't linger.
bool reclaim_lingering_phase(Id phase);

// For an engine that holds back phases of its own. A thread has one such function.
void before_thread_ends(void (*end_own_phases)());
// At the exit of a thread, or of the process.
void end_phases_of_thread();

// Has a function called on the thread at each begin and end of a phase, and at the end of the
// thread.
void observe_phase_edges(void (*observer)(bool thread_ends));

// The hooked call that the thread is inside. Work in nested hooks belongs to its phase.
struct PhaseCall {
  const void* frame;  // null where the caller is sure to call leave_call
  Id phase;
  abi::PhaseDetail detail;
};

void enter_call(const PhaseCall& call);
void leave_call();
// Says that the thread's frames at this address and deeper are gone.
void leave_calls_up_to(const void* frame);
// Null outside one. An exception or longjmp skips leave_call, and the probe has no destructors
// that run then, so a call counts only while `frame`, the asking hook's, is deeper in the stack.
const PhaseCall* current_call(const void* frame);

// The phase of the engine's call that the thread is inside, or none.
Id engine_phase();

// For the child of a fork, whose parent ends the phases that were open.
void forget_phases();

}  // namespace lmprof::probe
