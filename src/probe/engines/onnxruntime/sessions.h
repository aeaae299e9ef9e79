// What the probe knows about each session of ONNX Runtime, whether it was made from C++ or from
// Python.
#pragma once

#include "probe/engines/onnxruntime/api.h"
#include "probe/engines/onnxruntime/session_profile.h"

namespace lmprof::probe::onnxruntime {

struct Session {
  Id context;
  NameId version;
  const Api* api;  // null in a Python that has no shared library of the runtime
  void* handle;    // null in Python
  bool is_decoder;
  bool takes_cache;       // has a KV cache as input; a decoder without one is for prompts
  bool belongs_to_genai;  // onnxruntime-genai has run it
  Ticks made;
  std::uint64_t made_ns;
  SessionProfile profile;
  ModelFile model;

  // Measured over the time since the session was made, because abi::SessionHeader::ticks_per_ms is
  // too rough.
  double ticks_per_us() const;
  void take_profile(const char* path) { profile.take(path, ticks_per_us(), model); }
};

// Begins the load phase, and gives null if nothing records or there is no memory.
Session* begin_session(const Api* api, NameId version, abi::PhaseEndRecord& load);
void describe_session(Session& session, const char* model_path, std::int64_t threads);
void end_load(abi::PhaseEndRecord load, bool failed);
void free_session(Session* session);

}  // namespace lmprof::probe::onnxruntime
