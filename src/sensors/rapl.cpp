// Sensors for RAPL, the energy counters of Intel's and AMD's processors.
#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

// Gives a sensor's `read` for the energy since its first reading. It allows for the counter
// wrapping around.
auto unwrapped(const std::string& subject, const Path& zone) {
  return [=, range = number_in(zone / "max_energy_range_uj").value_or(0), last = -1.0,
          total = 0.0](Samples& samples) mutable {
    const double counter = read_number(zone / "energy_uj");
    if (last >= 0 && counter < last && range < last)
      throw Unreadable("it wrapped, and its range is unknown");
    if (last >= 0) total += counter >= last ? counter - last : counter + range - last;
    last = counter;
    samples.push_back({subject, trace::quantities::kEnergy, total / 1e6});
  };
}

}  // namespace

void find_rapl(Survey& survey) {
  std::vector<std::string> names;
  // Not intel-rapl-mmio, which shows the same packages again.
  const std::vector<Path> zones = entries(survey.root / "sys/class/powercap", "intel-rapl:");
  for (const Path& zone : zones) {
    if (!can_read(zone / "energy_uj")) continue;
    const std::string name = text_or_empty(zone / "name");
    const std::string& subject = names.emplace_back(survey.unique("RAPL " + name));
    survey.sensors.push_back({subject, kFastPeriod, unwrapped(subject, zone)});
    // Only zones that don't overlap count towards the total. "core" and "uncore" are parts of their
    // package. "dram" is listed under the package, but is not part of it.
    if (name == "psys") survey.rank(subject, trace::RailRank::kBoard);
    if (name.starts_with("package") || name == "dram")
      survey.rank(subject, trace::RailRank::kComponents);
  }
  if (!names.empty()) {
    survey.can(topics::kPower, list_some(names));
  } else if (!zones.empty()) {
    survey.cannot(topics::kPower, "only root may read RAPL",
                  "until the next boot: sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj");
  }
}

}  // namespace lmprof::sensors
