// Begins and ends the phases that engines' hooks report, such as a batch or a sampling, and knows
// which phase each thread is in.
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

// Returns the new phase's id. The id is 0 if the record was lost, and ending it then does nothing.
Id begin_phase(abi::PhaseBeginRecord begin, std::span<const abi::SequenceTokens> sequences = {});
void end_phase(const abi::PhaseEndRecord& end);
// As begin_phase, for a phase that is not an engine's.
Id write_phase_begin(abi::PhaseBeginRecord begin, std::span<const abi::SequenceTokens> sequences);

// Reports what happened to a sequence between two batches. kNotKnown stands for all sequences of
// the context.
using SequenceChange = abi::SequenceChangeRecord::Kind;
void write_change(Id context, SequenceChange change, std::int32_t sequence = abi::kNotKnown,
                  std::int32_t number = 0);

// Some phases are a series of calls whose last one can't be recognised. Such a phase's end is
// deferred: it is written when the thread begins another phase or exits, unless a further call
// resumes the phase.
void defer_phase_end(NameId name, const abi::PhaseEndRecord& end);
// Returns the end record to extend, if the deferred phase has that name and its last call was at
// most a millisecond ago. The time from that call to `time` counts as paused.
abi::PhaseEndRecord* resume_deferred_phase(NameId name, Ticks time);
void end_deferred_phase();
bool is_deferred(Id phase);
// Cancels the deferred end, and leaves it to the caller to end the phase. False if that phase's end
// is not deferred.
bool reclaim_deferred_phase(Id phase);

// Has a function called when this thread ends, for an engine that keeps phases open by itself. A
// thread has one such function.
void before_thread_ends(void (*end_own_phases)());
// Ends what the thread has left open. Call it at the exit of a thread, or of the process.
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
// Call it when an exception or a longjmp has left the stack frames at this address and deeper.
void leave_calls_up_to(const void* frame);
// The hooked call that the thread is inside, or null. `frame` is the frame address of the hook that
// asks. An exception or a longjmp skips leave_call, so a call counts only while that hook is deeper
// in the stack than the call's own.
const PhaseCall* current_call(const void* frame);

// The phase of the engine's call that the thread is inside, or 0.
Id engine_phase();

// For the child of a fork, whose parent ends the phases that were open.
void forget_phases();

}  // namespace lmprof::probe
