// The counters that analysis gives a meaning to. A counter's track names what was measured, such as
// a rail or a thread, and its own name is one of these. Values between two samples are interpolated
// linearly.
#pragma once

#include <array>
#include <string_view>

namespace lmprof::trace {

struct Quantity {
  enum class Kind { kLevel, kCumulative, kLabel };

  std::string_view name;
  std::string_view unit;
  Kind kind = Kind::kLevel;
};

namespace quantities {

using enum Quantity::Kind;

inline constexpr Quantity kCpuFrequency{"CPU frequency", "MHz"};
inline constexpr Quantity kOnlineCpus{"online CPUs", ""};
inline constexpr Quantity kThrottledTime{"time throttled", "ms", kCumulative};
inline constexpr Quantity kTemperature{"temperature", "C"};
inline constexpr Quantity kGpuFrequency{"GPU frequency", "MHz"};
inline constexpr Quantity kGpuLoad{"GPU load", "%"};
// These two are 1 or 0, so their mean is a share of the time.
inline constexpr Quantity kUnderVoltage{"under-voltage", ""};
inline constexpr Quantity kFirmwareThrottling{"firmware throttling", ""};

inline constexpr Quantity kPower{"power", "W"};
inline constexpr Quantity kEnergy{"energy", "J", kCumulative};
inline constexpr Quantity kPluggedIn{"plugged in", "", kLabel};  // of a battery: 1 or 0

inline constexpr Quantity kResidentMemory{"resident memory", "B"};
inline constexpr Quantity kPeakMemory{"peak memory", "B"};
inline constexpr Quantity kMinorFaults{"minor faults", "", kCumulative};
inline constexpr Quantity kMajorFaults{"major faults", "", kCumulative};
inline constexpr Quantity kBytesRead{"read from storage", "B", kCumulative};
inline constexpr Quantity kVoluntarySwitches{"voluntary switches", "", kCumulative};
inline constexpr Quantity kInvoluntarySwitches{"involuntary switches", "", kCumulative};
inline constexpr Quantity kRunQueueDelay{"run-queue delay", "ms", kCumulative};
inline constexpr Quantity kSystemTime{"system time", "ms", kCumulative};
// Those that the threads of a process may use, of the threads that ran since the last reading.
inline constexpr Quantity kAllowedCpus{"allowed CPUs", ""};
inline constexpr Quantity kCore{"core", "", kLabel};
// Of the CPUs that the command may use, all together.
inline constexpr Quantity kIdleTime{"idle time", "ms", kCumulative};
// The CPU time of another program on those CPUs, read only while the command waits for a core.
inline constexpr Quantity kCompetingTime{"competing time", "ms", kCumulative};

inline constexpr Quantity kCpuTime{"CPU time", "ms", kCumulative};
inline constexpr Quantity kCycles{"cycles", "", kCumulative};
inline constexpr Quantity kInstructions{"instructions", "", kCumulative};
inline constexpr Quantity kCacheMisses{"cache misses", "", kCumulative};
inline constexpr Quantity kBranchMisses{"branch misses", "", kCumulative};

// The probe writes these.
inline constexpr Quantity kWeights{"weights", "B"};
inline constexpr Quantity kKvCache{"KV cache", "B"};
inline constexpr Quantity kComputeBuffers{"compute buffers", "B"};
inline constexpr Quantity kAllocatorTime{"allocator time", "ms", kCumulative};
inline constexpr Quantity kAllocations{"allocations", "", kCumulative};
inline constexpr Quantity kAllocatedBytes{"allocated", "B", kCumulative};

inline constexpr std::array kAll = {kCpuFrequency,
                                    kOnlineCpus,
                                    kThrottledTime,
                                    kTemperature,
                                    kGpuFrequency,
                                    kGpuLoad,
                                    kUnderVoltage,
                                    kFirmwareThrottling,
                                    kPower,
                                    kEnergy,
                                    kPluggedIn,
                                    kResidentMemory,
                                    kPeakMemory,
                                    kMinorFaults,
                                    kMajorFaults,
                                    kBytesRead,
                                    kVoluntarySwitches,
                                    kInvoluntarySwitches,
                                    kRunQueueDelay,
                                    kSystemTime,
                                    kAllowedCpus,
                                    kCore,
                                    kIdleTime,
                                    kCompetingTime,
                                    kCpuTime,
                                    kCycles,
                                    kInstructions,
                                    kCacheMisses,
                                    kBranchMisses,
                                    kWeights,
                                    kKvCache,
                                    kComputeBuffers,
                                    kAllocatorTime,
                                    kAllocations,
                                    kAllocatedBytes};

// Any other counter is a level.
constexpr Quantity::Kind kind_of(std::string_view name) {
  for (const Quantity& quantity : kAll) {
    if (quantity.name == name) return quantity.kind;
  }
  return kLevel;
}

}  // namespace quantities
}  // namespace lmprof::trace
