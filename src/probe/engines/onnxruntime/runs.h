// Makes a phase of each run of an ONNX Runtime session, and chooses where its nodes come from. The
// hooks on the C API and the Python wrappers both use this.
#pragma once

#include "probe/engines/onnxruntime/inputs.h"
#include "probe/engines/onnxruntime/run_profile.h"
#include "probe/engines/onnxruntime/sessions.h"
#include "probe/runtime/prompt_history.h"

namespace lmprof::probe::onnxruntime {

// The sequences of one thread or generator, as its last run left them.
struct Stream {
  Id context;
  std::int32_t first_sequence;
  std::uint32_t numbers;  // how many sequence numbers it has reserved, from first_sequence on
  std::uint32_t rows;
  std::array<std::int32_t, kMaxRows> depths;
  PromptFollower prompt;  // if it has one row
};

// A call of onnxruntime-genai that makes runs. Its own work between them counts towards their
// phases.
struct OuterCall {
  Stream* stream;
  abi::Purpose purpose;
  Ticks rest_begin;                      // from here on, its time is in no phase yet
  abi::PhaseEndRecord last_run;          // the last run's phase, which is still open
  std::span<const std::int32_t> prompt;  // the tokens that it was given, if known
};

// Sets the call that this thread is inside. Pass null when it returns.
void set_outer_call(OuterCall* call);

// Where a run's nodes come from.
enum class NodeSource : std::uint32_t { kLeftOut, kNone, kRunProfile, kSessionProfile };

// One run. Call its functions in the order in which they are declared. Zeroed memory is a run that
// has not begun.
class Run {
 public:
  // May wait for other threads' runs. If it gives kRunProfile, `begin` needs run options.
  NodeSource prepare(Session& session, const Inputs& inputs);
  // May wait for another thread's run with the same options.
  void begin(const Inputs& inputs, void* options);
  // True if the caller must now end the session's profile, and pass it to SessionProfile::take.
  bool after_call();
  void end(bool failed);

 private:
  void begin_own_phase(const Inputs& inputs);

  Session* session_;
  NodeSource source_;
  const char* why_no_nodes_;
  RunProfile profile_;
  int log_place_;
  bool is_logged_;
  bool has_own_phase_;
  bool is_step_;
  Id phase_;
  std::uint32_t tokens_;
  std::uint32_t padding_;
  Ticks begin_;
  Ticks end_;
};

void note_asynchronous_run(const void* options);

}  // namespace lmprof::probe::onnxruntime
