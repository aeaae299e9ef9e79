// OnnxStream is linked statically and exports nothing, so it is followed by what it prints, and by
// its calls to the C library.
#pragma once

#include "probe/hooks/hook.h"

namespace lmprof::probe::onnxstream {

extern const HookTable kHooks;

// Whether this process is one of its programs. The hooks are installed in no other.
bool is_running();

}  // namespace lmprof::probe::onnxstream
