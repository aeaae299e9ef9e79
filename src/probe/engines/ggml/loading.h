// Records the loading of a model as a phase, for both llama.cpp and whisper.cpp.
#pragma once

#include "probe/engines/ggml/graph_phases.h"
#include "probe/hooks/patcher.h"

namespace lmprof::probe::ggml {

// Runs the hooked call inside a load phase. A null result marks the phase as failed.
template <class Loaded>
Loaded* run_as_load_phase(Call& call) {
  const void* frame = __builtin_frame_address(0);
  announce_engine();
  if (level() == Level::kOff || current_call(frame) != nullptr) return call.run<Loaded*>();
  hook_new_modules();
  const Id phase = begin_phase({.time = now(), .name = phase_names::load.id()});
  enter_call({frame, phase, abi::PhaseDetail::kHostOnly});
  auto* result = call.run<Loaded*>();
  leave_call();
  end_phase({.time = now(), .phase = phase, .calls = 1, .failed = result == nullptr});
  return result;
}

}  // namespace lmprof::probe::ggml
