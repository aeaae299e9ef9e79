#include "trace/clocks.h"

#include <algorithm>

namespace lmprof::trace {

void Clocks::add(const ClockSnapshot& snapshot) {
  std::vector<Point>& points = points_[snapshot.clock];
  // Each chunk repeats the last snapshots of the one before.
  if (points.empty() ||
      (snapshot.ticks > points.back().ticks && snapshot.host_ns > points.back().host_ns)) {
    points.push_back({snapshot.ticks, snapshot.host_ns});
  }
}

double Clocks::to_ns(ClockId clock, Ticks ticks) const {
  const auto found = points_.find(clock);
  if (found == points_.end()) return static_cast<double>(ticks);
  const std::vector<Point>& points = found->second;

  auto before = points.begin();
  double ns_per_tick = 1;
  if (points.size() > 1) {
    const auto after =
        std::upper_bound(points.begin() + 1, points.end() - 1, ticks,
                         [](Ticks time, const Point& point) { return time < point.ticks; });
    before = after - 1;
    ns_per_tick = (static_cast<double>(after->host_ns) - static_cast<double>(before->host_ns)) /
                  static_cast<double>(after->ticks - before->ticks);
  }
  const auto since = static_cast<std::int64_t>(ticks - before->ticks);
  return static_cast<double>(before->host_ns) + static_cast<double>(since) * ns_per_tick;
}

}  // namespace lmprof::trace
