// The clock that the probe reads: the processor's cycle counter where that can be trusted, or else
// CLOCK_MONOTONIC. The recorder writes snapshots of both, from which a reader converts ticks to
// time.
#pragma once

#include <cstdint>
#include <ctime>

namespace lmprof::abi {

using Ticks = std::uint64_t;

enum class ClockSource : std::uint32_t { kMonotonic, kCycleCounter };

inline std::uint64_t to_ns(const timespec& time) {
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 +
         static_cast<std::uint64_t>(time.tv_nsec);
}

inline std::uint64_t clock_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return to_ns(time);
}

inline std::uint64_t monotonic_ns() {
#if defined(__APPLE__)
  return clock_ns(CLOCK_MONOTONIC_RAW);  // CLOCK_MONOTONIC counts only whole microseconds there
#else
  return clock_ns(CLOCK_MONOTONIC);
#endif
}

inline Ticks read_clock([[maybe_unused]] ClockSource source) {
#if defined(__x86_64__)
  if (source == ClockSource::kCycleCounter) [[likely]] {
    return __builtin_ia32_rdtsc();
  }
#elif defined(__aarch64__)
  if (source == ClockSource::kCycleCounter) [[likely]] {
    Ticks ticks;
    asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
  }
#endif
  return monotonic_ns();
}

}  // namespace lmprof::abi
