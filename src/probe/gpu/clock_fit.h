// Estimates the offset between a GPU's clock and the host's. Each observation bounds it: a moment
// on the device is known to lie between two moments on the host. The bounds are intersected,
// allowing for drift.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>

#include "abi/records.h"

namespace lmprof::probe::gpu {

class ClockFit {
 public:
  // The device's clock read `device_ns` when CLOCK_MONOTONIC was between `earliest_ns` and
  // `latest_ns`. Returns false if that contradicts the earlier bounds, which are then dropped.
  bool add(std::uint64_t device_ns, std::uint64_t earliest_ns, std::uint64_t latest_ns) {
    const auto low = static_cast<std::int64_t>(earliest_ns - device_ns);
    const auto high = static_cast<std::int64_t>(latest_ns - device_ns);
    const auto apart = static_cast<std::int64_t>(device_ns - device_ns_);
    const std::int64_t drift = std::abs(apart) / kNsPerDriftNs + 1;
    // Bounds that contradict each other mean that a clock was set, or stood still in a suspend.
    const bool contradicts = device_ns_ != 0 && (low > high_ + drift || high < low_ - drift);
    const bool starts_over = device_ns_ == 0 || contradicts;
    if (starts_over) {
      low_ = low;
      high_ = high;
    } else if (apart >= 0) {
      low_ = std::max(low, low_ - drift);
      high_ = std::min(high, high_ + drift);
    } else {
      low_ = std::max(low_, low - drift);
      high_ = std::min(high_, high + drift);
    }
    if (starts_over || apart > 0) device_ns_ = device_ns;
    return !contradicts;
  }

  // The current estimate as a record for the trace. Returns nullopt unless the previous record is
  // old, or had over twice the error.
  std::optional<abi::ClockRecord> take_snapshot(abi::Id clock) {
    const std::int64_t error_ns = (high_ - low_) / 2 + 1;
    if (device_ns_ <= taken_at_ns_) return std::nullopt;
    if (device_ns_ - taken_at_ns_ < kSnapshotPeriodNs && error_ns >= taken_error_ns_ / 2) {
      return std::nullopt;
    }
    taken_at_ns_ = device_ns_;
    taken_error_ns_ = error_ns;
    return abi::ClockRecord{.ticks = device_ns_,
                            .host_ns = device_ns_ + static_cast<std::uint64_t>(low_ + error_ns - 1),
                            .error_ns = static_cast<std::uint64_t>(error_ns),
                            .clock = clock};
  }

  static constexpr std::uint64_t kSnapshotPeriodNs = 100'000'000;

 private:
  static constexpr std::int64_t kNsPerDriftNs = 10'000;  // 100 ppm, twice what a crystal may err

  // At `device_ns_`, the host's clock is ahead by between `low_` and `high_`.
  std::uint64_t device_ns_ = 0;
  std::int64_t low_ = 0;
  std::int64_t high_ = 0;
  std::uint64_t taken_at_ns_ = 0;
  std::int64_t taken_error_ns_ = std::numeric_limits<std::int64_t>::max();
};

}  // namespace lmprof::probe::gpu
