// Writes what every GPU API has in common: queues, launches, timed operations, waits and builds.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "probe/gpu/clock_fit.h"
#include "probe/runtime/names.h"
#include "probe/runtime/origin.h"

namespace lmprof::probe::gpu {

namespace names {
inline constinit StaticName copy_to_device{"copy to device"};
inline constinit StaticName copy_to_host{"copy to host"};
inline constinit StaticName copy_on_device{"copy on device"};
inline constinit StaticName fill{"fill"};
}  // namespace names

// Each reason completes the sentence "The times are missing, because".
namespace reasons {
inline constinit StaticName no_timestamps{"the driver offers no timestamps on their queue"};
inline constinit StaticName bad_timestamps{
    "the driver's timestamps were zero, backward or impossible"};
inline constinit StaticName unseen_queue{"their queue was made where lmprof could not see it"};
inline constinit StaticName out_of_memory{"too many were in flight at once"};
}  // namespace reasons

// A reason with an error code, such as "the driver refused the launch (OpenCL error -54)".
NameId reason_with_code(const char* text, const char* api, int code);

struct Queue {
  Id id;
  Id clock;
  NameId device;
  NameId backend;
};

// The device's name, numbered if `twins_before` devices of the same name come before it.
NameId device_name(const char* name, std::size_t twins_before);
Queue announce_queue(std::string_view name, NameId device, NameId backend, Id clock);
void write_snapshot(ClockFit& fit, Id clock);

struct Operation {
  NameId name;
  bool is_copy;
  std::uint64_t bytes;
  std::array<std::uint32_t, 3> global_size;
  std::array<std::uint32_t, 3> local_size;
  Origin origin;
};

// In nanoseconds on the queue's clock. The first two are 0 where the API doesn't give them.
struct DeviceTimes {
  std::uint64_t queued;
  std::uint64_t submitted;
  std::uint64_t begin;
  std::uint64_t end;

  // Whether the times are plausible, given that `host_ns` passed from the launch until the work was
  // seen to be done.
  bool fit_in(std::uint64_t host_ns) const {
    constexpr std::uint64_t kCoarsestTickNs = 1'000'000;
    return begin != 0 && end >= begin && end - begin <= host_ns + host_ns / 8 + kCoarsestTickNs;
  }
};

inline std::uint64_t new_launch() {
  return session().last_launch.fetch_add(1, std::memory_order_relaxed) + 1;
}
// Returns the launch's id, which is a new one if `launch` is 0.
std::uint64_t write_launch(NameId name, Ticks begin, Ticks end, Id phase, std::uint32_t operations,
                           std::uint64_t launch = 0);
void write_operation(const Queue& queue, const Operation& operation, std::uint64_t launch,
                     const DeviceTimes& times);
void write_missing(std::uint64_t launch, Id phase, NameId reason, std::uint32_t operations = 1);
void write_wait(NameId name, Ticks begin, Ticks end);
void write_build(NameId name, Ticks begin);

}  // namespace lmprof::probe::gpu
