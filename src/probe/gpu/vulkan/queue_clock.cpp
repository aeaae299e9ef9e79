// Unwraps a Vulkan queue's timestamps, and bounds their offset from the host's clock. It uses
// VK_EXT_calibrated_timestamps where the driver has it.
#include "probe/gpu/vulkan/queue_clock.h"

#include <array>
#include <cmath>

namespace lmprof::probe::gpu::vulkan {

std::uint64_t QueueClock::to_ns(std::uint64_t ticks, std::uint64_t host_ns) {
  if (ticks == 0 || !(ns_per_tick_ > 0)) return 0;
  if (first_ticks_ == 0) {
    first_ticks_ = ticks;
    known_at_ns_ = host_ns;
  }
  auto since_first = static_cast<std::int64_t>(ticks - first_ticks_);
  if (unused_bits_ > 0) {
    const auto passed_ns = static_cast<double>(static_cast<std::int64_t>(host_ns - known_at_ns_));
    const std::int64_t expected =
        known_ticks_ + static_cast<std::int64_t>(passed_ns / ns_per_tick_);
    const std::uint64_t off = ticks - first_ticks_ - static_cast<std::uint64_t>(expected);
    since_first = expected + (static_cast<std::int64_t>(off << unused_bits_) >> unused_bits_);
    known_ticks_ = since_first;
    known_at_ns_ = host_ns;
  }
  // Time counts from the first timestamp, since a double is too coarse for a clock that began in
  // 1970.
  constexpr std::uint64_t kFirstNs = std::uint64_t{1} << 60;
  const double ns = static_cast<double>(since_first) * ns_per_tick_;
  if (std::abs(ns) >= static_cast<double>(kFirstNs)) return 0;
  return kFirstNs + static_cast<std::uint64_t>(static_cast<std::int64_t>(ns));
}

void QueueClock::calibrate(VkDevice device, const Calls& calls) {
  constexpr auto kType = VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT;
  constexpr std::array<VkCalibratedTimestampInfoEXT, 2> kDomains = {
      {{kType, nullptr, VK_TIME_DOMAIN_DEVICE_EXT},
       {kType, nullptr, VK_TIME_DOMAIN_CLOCK_MONOTONIC_EXT}}};
  const bool with_host = calibration_ == Calibration::kWithHost;
  std::array<std::uint64_t, 2> times{};
  std::uint64_t deviation = 0;
  std::uint64_t earliest = abi::monotonic_ns();
  const VkResult result = calls.GetCalibratedTimestampsEXT(
      device, with_host ? 2 : 1, kDomains.data(), times.data(), &deviation);
  std::uint64_t latest = calibrated_at_ns_ = abi::monotonic_ns();
  const std::uint64_t device_ns = result == VK_SUCCESS ? to_ns(times[0], latest) : 0;
  if (device_ns == 0) return;
  if (times[1] >= earliest && times[1] <= latest && deviation < latest - earliest) {
    earliest = std::max(earliest, times[1] - deviation);
    latest = std::min(latest, times[1] + deviation);
  }
  const auto tick_ns = static_cast<std::uint64_t>(ns_per_tick_) + 1;
  fit_.add(device_ns, earliest - tick_ns, latest + tick_ns);
}

void QueueClock::tie(std::uint64_t begin_ns, std::uint64_t earliest_ns, std::uint64_t latest_ns,
                     VkDevice device, const Calls& calls) {
  const bool calibrates = calibration_ != Calibration::kNone &&
                          abi::monotonic_ns() - calibrated_at_ns_ > ClockFit::kSnapshotPeriodNs;
  if (calibrates) calibrate(device, calls);
  // If the calibration puts the work outside the time in which it must have run, the driver
  // calibrates another clock than its queries use. It is not asked again.
  if (!fit_.add(begin_ns, earliest_ns, latest_ns) && calibrates) calibration_ = Calibration::kNone;
}

}  // namespace lmprof::probe::gpu::vulkan
