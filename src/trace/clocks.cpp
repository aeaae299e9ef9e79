// Converts a clock's ticks to nanoseconds since the recording began, from snapshots of the clock.
#include "trace/clocks.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace lmprof::trace {

void Clocks::add(const ClockSnapshot& snapshot) {
  std::vector<Point>& points = points_[snapshot.clock];
  // Each chunk repeats the last snapshots of the one before.
  if (!points.empty() && snapshot.ticks <= points.back().ticks) return;
  // Time must not run backwards, so a correction replaces what it contradicts.
  while (!points.empty() && snapshot.host_ns <= points.back().host_ns) points.pop_back();
  points.push_back({snapshot.ticks, snapshot.host_ns, snapshot.error_ns});
  if (kept_ > 0 && points.size() > 2 * kept_)
    points.erase(points.begin(), points.end() - static_cast<std::ptrdiff_t>(kept_));
}

double Clocks::to_ns(ClockId clock, Ticks ticks) const {
  const auto found = points_.find(clock);
  if (found == points_.end()) return static_cast<double>(ticks);
  const std::vector<Point>& points = found->second;

  auto before = points.begin();
  double ns_per_tick = 1;
  if (points.size() > 1) {
    // Most events lie just before the last snapshot.
    const auto recent = points.end() - std::min<std::ptrdiff_t>(4, std::ssize(points) - 1);
    const auto after =
        std::upper_bound(recent[-1].ticks <= ticks ? recent : points.begin() + 1, points.end() - 1,
                         ticks, [](Ticks time, const Point& point) { return time < point.ticks; });
    before = after - 1;
    ns_per_tick = (static_cast<double>(after->host_ns) - static_cast<double>(before->host_ns)) /
                  static_cast<double>(after->ticks - before->ticks);
  }
  const auto since = static_cast<std::int64_t>(ticks - before->ticks);
  return static_cast<double>(before->host_ns) + static_cast<double>(since) * ns_per_tick;
}

Clocks::Placed Clocks::place_device_time(ClockId clock, Ticks ticks) const {
  if (clock == 0) return {static_cast<double>(ticks), 0};
  const auto found = points_.find(clock);
  if (found == points_.end()) return {0, std::numeric_limits<double>::infinity()};
  const std::vector<Point>& points = found->second;
  const auto after =
      std::upper_bound(points.begin(), points.end(), ticks,
                       [](Ticks time, const Point& point) { return time < point.ticks; });
  if (after != points.begin() && after != points.end()) {
    const Point& before = after[-1];
    const auto error_ns = static_cast<double>(std::max(after->error_ns, before.error_ns));
    // No clock drifts by a thousandth. Where a snapshot's error explains such a slope, following it
    // would stretch or squeeze the device's work, so only the snapshot with less error is used.
    const auto device_ns = static_cast<double>(after->ticks - before.ticks);
    const double mismatch_ns = std::abs(static_cast<double>(after->host_ns) -
                                        static_cast<double>(before.host_ns) - device_ns);
    if (mismatch_ns <= device_ns / 1000 || mismatch_ns > 2 * error_ns)
      return {to_ns(clock, ticks), error_ns};
    const Point& surer = before.error_ns < after->error_ns ? before : *after;
    return {static_cast<double>(surer.host_ns) +
                static_cast<double>(static_cast<std::int64_t>(ticks - surer.ticks)),
            error_ns};
  }

  // Beyond the snapshots, use the drift that they show if that errs less than assuming no drift.
  constexpr double kLargestDrift = 100e-6;
  const std::ptrdiff_t steps = std::min(kBaseline, std::ssize(points) - 1);
  const Point& nearest = after == points.end() ? points.back() : points.front();
  const Point& farthest = after == points.end() ? points.end()[-1 - steps] : points[steps];
  const auto ticks_from = [&](Ticks time) {
    return static_cast<double>(static_cast<std::int64_t>(time - nearest.ticks));
  };
  const auto error_ns = static_cast<double>(nearest.error_ns);
  double rate = 1;
  double rate_error = error_ns > 0 ? kLargestDrift : 0;
  const double baseline = ticks_from(farthest.ticks);
  const double both_errors = error_ns + static_cast<double>(farthest.error_ns);
  if (both_errors < rate_error * std::abs(baseline)) {
    rate =
        (static_cast<double>(farthest.host_ns) - static_cast<double>(nearest.host_ns)) / baseline;
    rate_error = both_errors / std::abs(baseline);
  }
  return {static_cast<double>(nearest.host_ns) + ticks_from(ticks) * rate,
          error_ns + std::abs(ticks_from(ticks)) * rate_error};
}

}  // namespace lmprof::trace
