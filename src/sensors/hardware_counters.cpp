// Sensors for the processor's performance counters (cycles, instructions and misses), for the
// command and all that it starts, in user mode.
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "sensors/processes.h"

namespace lmprof::sensors {
namespace {

constexpr char kTopic[] = "hardware counters";

struct Event {
  std::uint32_t type;
  std::uint64_t number;
  trace::Quantity quantity;
  double scale = 1;
};

// Any core can count this many at once, so the kernel need not multiplex them and estimate.
constexpr auto kEvents = std::to_array<Event>({

    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, trace::quantities::kCycles},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, trace::quantities::kInstructions},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, trace::quantities::kCacheMisses},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, trace::quantities::kBranchMisses},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, trace::quantities::kCpuTime, 1e-6},
});

// Opens the counter switched off in this thread. A child inherits it, and the child's exec switches
// it on.
int open_event(const Event& event) {
  perf_event_attr attributes{};
  attributes.type = event.type;
  attributes.size = sizeof(attributes);
  attributes.config = event.number;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attributes.disabled = attributes.inherit = attributes.enable_on_exec = 1;
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  return static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

double read_event(int descriptor) {
  std::array<std::uint64_t, 3> values{};
  if (read(descriptor, values.data(), sizeof(values)) != sizeof(values))
    throw Unreadable(std::strerror(errno));
  const auto [count, enabled_ns, running_ns] = values;
  if (running_ns < enabled_ns - enabled_ns / 50)
    throw Unreadable("it counts on only some of the cores, or only some of the time");
  return static_cast<double>(count);
}

}  // namespace

void find_hardware_counters(Survey& survey) {
  std::vector<std::string> names;
  int error = 0;
  for (const Event& event : kEvents) {
    // The first counter that Linux grants delays the command by about 15 ms. So the software clock
    // is opened only if a hardware counter was.
    if (event.type == PERF_TYPE_SOFTWARE && names.empty()) break;
    const int descriptor = open_event(event);
    if (descriptor < 0) {
      error = errno;
      continue;
    }
    if (event.type == PERF_TYPE_HARDWARE) names.emplace_back(event.quantity.name);
    survey.sensors.push_back(
        {std::string(event.quantity.name), kFastPeriod, [=](Samples& samples) {
           samples.push_back({"command", event.quantity, read_event(descriptor) * event.scale});
         }});
  }
  if (!names.empty()) return survey.can(kTopic, list_some(names));
  if (error == EACCES || error == EPERM) {
    return survey.cannot(kTopic, "perf_event_open is not allowed",
                         "sudo sysctl kernel.perf_event_paranoid=2; on Android, adb shell setprop "
                         "security.perf_harden 0");
  }
  survey.cannot(kTopic, "the kernel offers none", "a virtual machine needs its PMU turned on");
}

}  // namespace lmprof::sensors
