// A guard that restores errno when it goes out of scope.
#pragma once

#include <cerrno>

namespace lmprof::probe {

// A hook holds one around its own system calls, so that the engine sees errno as it left it.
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
