// Markers that end with their scope, for C++17. See lmprof.h.
#pragma once

#include <cstdint>
#include <exception>

#include "lmprof.h"

namespace lmprof {

class Range {
 public:
  explicit Range(const char* name) noexcept : marker_(lmprof_range_begin(name)) {}
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { lmprof_end(&marker_); }

 private:
  lmprof_marker marker_;
};

class Kernel {
 public:
  explicit Kernel(const char* name, const char* op = nullptr, int layer = -1) noexcept
      : marker_(lmprof_kernel_begin(name, op, layer)) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel() { lmprof_end(&marker_); }

 private:
  lmprof_marker marker_;
};

// One that an exception leaves counts as failed.
class Phase {
 public:
  explicit Phase(const char* name, std::uint32_t tokens = 0) noexcept
      : tokens_(tokens),
        exceptions_(lmprof_is_recording() != 0 ? std::uncaught_exceptions() : 0),
        marker_(lmprof_phase_begin(name)) {}
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;
  ~Phase() {
    if (lmprof_is_recording() == 0) return;
    if (std::uncaught_exceptions() > exceptions_) {
      lmprof_phase_fail(&marker_);
    } else {
      lmprof_phase_end(&marker_, tokens_);
    }
  }

  // For a count that is known only once the work is done.
  void set_tokens(std::uint32_t tokens) noexcept { tokens_ = tokens; }

 private:
  std::uint32_t tokens_;
  int exceptions_;
  lmprof_marker marker_;
};

}  // namespace lmprof
