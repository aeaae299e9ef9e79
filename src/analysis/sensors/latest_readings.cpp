// Reads the newest sample of each sensor, and derives power from the rails that count energy.
#include "analysis/sensors/latest_readings.h"

#include <algorithm>

namespace lmprof::analysis {
namespace {

// Every sample of a rail is in the trace, so a rail that falls silent has failed. One that gives
// only zeros measures nothing.
bool is_measuring(const Series& rail, double now_ns) {
  constexpr double kLongestSilenceNs = 10e9;
  return rail.last() > 0 && now_ns - rail.extent().end < kLongestSilenceNs;
}

}  // namespace

std::vector<Reading> latest_readings(const SensorTotals& sensors, double now_ns) {
  using namespace trace::quantities;
  std::vector<Reading> readings;
  for (const trace::Quantity& quantity : {kCpuFrequency, kGpuFrequency, kGpuLoad, kTemperature}) {
    for (const SensorSeries* sensor : sensors.all_of(quantity))
      readings.push_back({sensor->subject, quantity, sensor->series.last()});
  }
  for (const SensorSeries* rail : sensors.all_of(kPower)) {
    if (is_measuring(rail->series, now_ns))
      readings.push_back({rail->subject, kPower, rail->series.last()});
  }
  for (const SensorSeries* rail : sensors.all_of(kEnergy)) {
    const Series& joules = rail->series;
    if (!is_measuring(joules, now_ns)) continue;
    readings.push_back({rail->subject, kEnergy, joules.last()});
    if (joules.extent().length() < kPowerWindowNs) continue;
    const double gained = joules.last() - joules.at(joules.extent().end - kPowerWindowNs);
    readings.push_back({rail->subject, kPower, gained / kPowerWindowNs * 1e9});
  }
  double max_bytes = 0;
  for (const SensorSeries* process : sensors.all_of(kResidentMemory))
    max_bytes = std::max(max_bytes, process->series.last());
  if (max_bytes > 0) readings.push_back({"", kResidentMemory, max_bytes});
  return readings;
}

}  // namespace lmprof::analysis
