// A sensor: a function that is called at a fixed period and gives samples, such as a temperature or
// a rail's power. If it keeps failing, it is dropped as a whole.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "abi/clock.h"
#include "trace/quantities.h"

namespace lmprof::sensors {

struct Sample {
  std::string subject;
  trace::Quantity quantity;
  double value = 0;
  std::int32_t pid = 0;  // set if the subject is a process or a thread
  std::int32_t tid = 0;
  std::uint64_t monotonic_ns = 0;  // if 0, the poller fills in the time of the read
};

using Samples = std::vector<Sample>;

inline bool is_of_rail(const Sample& sample) {
  return sample.quantity.name == trace::quantities::kPower.name ||
         sample.quantity.name == trace::quantities::kEnergy.name;
}

// Thrown by a sensor that can't be read. Its message is the cause, such as "Permission denied".
struct Unreadable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr std::chrono::milliseconds kFastPeriod{100};
inline constexpr std::chrono::milliseconds kSlowPeriod{500};

struct Sensor {
  std::string name;
  std::chrono::milliseconds period;
  std::function<void(Samples&)> read;  // throws Unreadable
  // If set, it is called in place of the last `read`. That is for a sensor that has samples only at
  // the end.
  std::function<void(Samples&)> finish{};
};

inline std::uint64_t thread_cpu_ns() { return abi::clock_ns(CLOCK_THREAD_CPUTIME_ID); }

// How long the device has been suspended since it booted. Only CLOCK_BOOTTIME counts that time.
inline std::uint64_t suspended_ns() {
  const std::uint64_t monotonic = abi::monotonic_ns();
  return abi::clock_ns(CLOCK_BOOTTIME) - monotonic;
}

// Turns a time on CLOCK_BOOTTIME into one on CLOCK_MONOTONIC.
inline std::uint64_t monotonic_from_boot_time(std::uint64_t ns) {
  const std::uint64_t suspended = suspended_ns();
  return ns > suspended ? ns - suspended : 1;
}

}  // namespace lmprof::sensors
