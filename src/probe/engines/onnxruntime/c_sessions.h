// The sessions that were made through ONNX Runtime's C API, and the hooks that make and end them.
#pragma once

#include <span>

#include "probe/engines/onnxruntime/sessions.h"

namespace lmprof::probe::onnxruntime {

// Null for a session whose creation was not recorded.
Session* find_session(const void* handle);
// Has the runtime write the session's profile, and takes the nodes from it.
void end_profile(Session& session);

}  // namespace lmprof::probe::onnxruntime
