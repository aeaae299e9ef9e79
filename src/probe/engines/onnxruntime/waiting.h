#pragma once

#include <ctime>

namespace lmprof::probe::onnxruntime {

// A run waits for others only until this time, since one of those may be waiting for it.
inline timespec longest_wait() {
  constexpr std::time_t kSeconds = 30;
  return {std::time(nullptr) + kSeconds, 0};
}

}  // namespace lmprof::probe::onnxruntime
