// The limit on how long the probe makes one run of ONNX Runtime wait for another.
#pragma once

#include <ctime>

namespace lmprof::probe::onnxruntime {

// The deadline for pthread_cond_timedwait. Without one, two runs that depend on each other would
// deadlock.
inline timespec longest_wait() {
  constexpr std::time_t kSeconds = 30;
  return {std::time(nullptr) + kSeconds, 0};
}

}  // namespace lmprof::probe::onnxruntime
