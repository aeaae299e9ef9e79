// The mirror is another profiler that is told of phases and ops as they happen, for `record
// --emit`. markers/emit.h has the implementations.
#pragma once

#include "probe/runtime/session.h"

namespace lmprof::probe {

// Its ranges nest on each thread.
struct Mirror {
  void (*push)(NameId name);
  void (*pop)();
};

inline const Mirror* mirror = nullptr;  // set before any hook can run

}  // namespace lmprof::probe
