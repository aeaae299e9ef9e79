#pragma once

#include <cerrno>

namespace lmprof::probe {

// Hides the probe's own system calls from the engine.
class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace lmprof::probe
