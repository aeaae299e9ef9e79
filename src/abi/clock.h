// The clock that the probe reads. The recorder pairs it with CLOCK_MONOTONIC in snapshots.
#pragma once

#include <cstdint>
#include <ctime>

namespace lmprof::abi {

using Ticks = std::uint64_t;

enum class ClockSource : std::uint32_t { kMonotonic, kCycleCounter };

inline std::uint64_t monotonic_ns() {
  timespec time{};
#if defined(__APPLE__)
  clock_gettime(CLOCK_MONOTONIC_RAW, &time);  // the other one counts whole microseconds there
#else
  clock_gettime(CLOCK_MONOTONIC, &time);
#endif
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 +
         static_cast<std::uint64_t>(time.tv_nsec);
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
