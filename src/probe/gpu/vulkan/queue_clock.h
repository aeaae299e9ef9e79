// Turns a Vulkan queue's timestamps into nanoseconds that never wrap, and relates those to the
// host's clock.
#pragma once

#include "probe/gpu/device_work.h"
#include "probe/gpu/vulkan/calls.h"

namespace lmprof::probe::gpu::vulkan {

enum class Calibration { kNone, kDeviceOnly, kWithHost };

class QueueClock {
 public:
  QueueClock(std::uint32_t valid_bits, float ns_per_tick, Calibration calibration)
      : unused_bits_(valid_bits > 0 && valid_bits < 64 ? 64 - valid_bits : 0),
        ns_per_tick_(ns_per_tick),
        calibration_(calibration) {}

  // `host_ns` is roughly when the timestamp was taken, which tells how often the counter wrapped.
  // Zero stays zero.
  std::uint64_t to_ns(std::uint64_t ticks, std::uint64_t host_ns);

  // Narrows the clocks' offset: work that began at `begin_ns` on the device began between
  // `earliest_ns` and `latest_ns` on the host.
  void tie(std::uint64_t begin_ns, std::uint64_t earliest_ns, std::uint64_t latest_ns,
           VkDevice device, const Calls& calls);
  ClockFit& fit() { return fit_; }

 private:
  void calibrate(VkDevice device, const Calls& calls);

  unsigned unused_bits_;
  double ns_per_tick_;
  Calibration calibration_;
  std::uint64_t calibrated_at_ns_ = 0;
  std::uint64_t first_ticks_ = 0;
  std::int64_t known_ticks_ = 0;  // ticks since `first_ticks_`, as of `known_at_ns_`
  std::uint64_t known_at_ns_ = 0;
  ClockFit fit_;
};

}  // namespace lmprof::probe::gpu::vulkan
