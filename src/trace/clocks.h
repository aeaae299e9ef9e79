// Puts every clock's ticks on one time line: nanoseconds since the recording began.
#pragma once

#include <unordered_map>
#include <vector>

#include "trace/events.h"

namespace lmprof::trace {

// A snapshot pairs a clock's ticks with the host's time. This interpolates between snapshots, to
// follow drift, and extrapolates from the nearest two outside them.
class Clocks {
 public:
  void add(const ClockSnapshot& snapshot);
  // From now on, each clock keeps at least so many of its newest snapshots, and at most twice that.
  void keep_last(std::size_t snapshots) { kept_ = snapshots; }
  // A clock with one snapshot, or none, is taken to count nanoseconds.
  double to_ns(ClockId clock, Ticks ticks) const;

  struct Placed {
    double ns;
    double error_ns;  // 0 if the snapshots state none; infinite if there are none
  };
  // How many snapshots back a device's drift is measured from.
  static constexpr std::ptrdiff_t kBaseline = 16;
  // Converts a time on a device's clock. Such a clock counts nanoseconds, give or take its drift,
  // and its snapshots are too rough to extrapolate from the nearest two.
  Placed place_device_time(ClockId clock, Ticks ticks) const;

 private:
  struct Point {
    Ticks ticks;
    std::int64_t host_ns;
    std::uint64_t error_ns;
  };
  std::unordered_map<ClockId, std::vector<Point>> points_;
  std::size_t kept_ = 0;  // 0 for all
};

}  // namespace lmprof::trace
