// `record --emit`: reports phases and ops to another profiler, such as VTune or Nsight Systems. The
// probe calls that tool as a program's own ITT or NVTX annotations would.
#pragma once

#include "probe/runtime/mirror.h"

namespace lmprof::probe::markers {

extern const Mirror kIttMirror;
extern const Mirror kNvtxMirror;

// Sets the runtime's mirror if the session asks for one. The tool is loaded when first needed.
inline void start_emitting() {
  if (session().emit == abi::Emit::kItt) mirror = &kIttMirror;
  if (session().emit == abi::Emit::kNvtx) mirror = &kNvtxMirror;
}

}  // namespace lmprof::probe::markers
