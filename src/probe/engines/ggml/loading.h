// What the hooks around the loading of llama.cpp's and whisper.cpp's models share.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "probe/engines/ggml/graph_phases.h"
#include "probe/hooks/patcher.h"

namespace lmprof::probe::ggml {

// A parameter struct passed by value, whose size changes with every few releases.
#if defined(__aarch64__)
// The caller passes the address of its copy.
struct Params {
  const void* copy;
  const void* bytes() const { return copy; }
};
#else
// It lies on the caller's stack. Passing on more than it holds is harmless.
struct Params {
  std::array<std::uint64_t, 64> words;
  const void* bytes() const { return words.data(); }
};
#endif

// `call` gives null if it fails.
template <class Call>
auto as_load_phase(const void* frame, Call call) {
  announce_engine();
  if (level() == Level::kOff || current_call(frame) != nullptr) return call();
  hook_new_modules();
  const Id phase = begin_phase({.time = now(), .name = phase_names::load.id()});
  enter_call({frame, phase, abi::PhaseDetail::kHostOnly});
  auto* result = call();
  leave_call();
  end_phase({.time = now(), .phase = phase, .calls = 1, .failed = result == nullptr});
  return result;
}

inline const char* file_name_in(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

}  // namespace lmprof::probe::ggml
