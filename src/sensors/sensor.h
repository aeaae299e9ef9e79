// One thing that is read again and again, and that fails or is dropped as a whole.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "trace/quantities.h"

namespace lmprof::sensors {

struct Sample {
  std::string subject;
  trace::Quantity quantity;
  double value = 0;
  std::int32_t pid = 0;  // of a process or a thread
  std::int32_t tid = 0;
  std::uint64_t monotonic_ns = 0;  // 0 for the moment of reading
};

using Samples = std::vector<Sample>;

// Its message is the cause, such as "Permission denied".
struct Unreadable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr std::chrono::milliseconds kOften{100};
inline constexpr std::chrono::milliseconds kSeldom{500};

struct Sensor {
  std::string name;
  std::chrono::milliseconds period;
  std::function<void(Samples&)> read;  // throws Unreadable
  // In place of a last `read`, for one that gives its samples only at the end.
  std::function<void(Samples&)> finish{};
};

std::uint64_t monotonic_ns();
std::uint64_t thread_cpu_ns();
// For a time on CLOCK_BOOTTIME, which also counts suspends.
std::uint64_t monotonic_from_boot_time(std::uint64_t ns);

}  // namespace lmprof::sensors
