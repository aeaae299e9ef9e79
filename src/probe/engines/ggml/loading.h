// What the hooks around the loading of llama.cpp's and whisper.cpp's models share.
#pragma once

#include "probe/engines/ggml/graph_phases.h"
#include "probe/hooks/patcher.h"

namespace lmprof::probe::ggml {

// Runs a call that loads something as a load phase. The call gives null if it fails.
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
