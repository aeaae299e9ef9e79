// Reads the clock for the two ends of an op that may take under a microsecond.
#pragma once

#include "probe/runtime/session.h"

namespace lmprof::probe {

// A processor reads its cycle counter without waiting for earlier instructions. After a large op
// has emptied the caches, the loads that lead up to the next one would then count as its own time.
inline Ticks now_in_order() {
#if defined(__x86_64__)
  asm volatile("lfence" ::: "memory");
#elif defined(__aarch64__)
  asm volatile("isb" ::: "memory");
#endif
  return now();
}

}  // namespace lmprof::probe
