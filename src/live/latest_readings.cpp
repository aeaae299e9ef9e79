#include "live/latest_readings.h"

#include <algorithm>
#include <cmath>

#include "live/processes.h"

namespace lmprof::live {
namespace {

using namespace trace::quantities;

constexpr std::array kWatched = {kCpuFrequency, kGpuFrequency, kGpuLoad,       kTemperature,
                                 kPower,        kEnergy,       kResidentMemory};
constexpr double kPowerStepNs = 0.5e9;
// Every sample of a rail is in the trace, so one that falls silent has failed.
constexpr std::chrono::seconds kLongestSilence{10};

}  // namespace

void LatestReadings::add(const trace::Counter& counter) {
  const trace::Definitions& defined = reader_->definitions();
  const auto quantity = std::find_if(kWatched.begin(), kWatched.end(), [&](const auto& watched) {
    return watched.name == defined[counter.name];
  });
  if (quantity == kWatched.end() || !std::isfinite(counter.value)) return;
  const double ns = reader_->to_ns(counter.track, counter.time);
  const auto [entry, is_new] = sensors_.try_emplace({counter.track, counter.name});
  Sensor& sensor = entry->second;
  if (is_new) sensor = {{defined[defined[counter.track].name], *quantity}, {}, ns, counter.value};
  sensor.reading.value = counter.value;
  sensor.read_at = Clock::now();
  if (quantity->name != kEnergy.name || ns - sensor.step_ns < kPowerStepNs) return;
  sensor.watts = (counter.value - sensor.step_joules) / (ns - sensor.step_ns) * 1e9;
  sensor.step_ns = ns;
  sensor.step_joules = counter.value;
}

std::vector<Reading> LatestReadings::list() {
  std::erase_if(sensors_, [&](const auto& entry) {
    return !is_alive(reader_->definitions()[entry.first.first].pid);
  });
  std::vector<Reading> readings;
  double largest_process = 0;
  for (const auto& [key, sensor] : sensors_) {
    const Reading& reading = sensor.reading;
    const std::string_view name = reading.quantity.name;
    if (name == kResidentMemory.name) {
      largest_process = std::max(largest_process, reading.value);
    } else if (name != kPower.name && name != kEnergy.name) {
      readings.push_back(reading);
    } else if (reading.value > 0 && Clock::now() - sensor.read_at < kLongestSilence) {
      // A rail that gives only zeros measures nothing.
      readings.push_back(reading);
      if (sensor.watts) readings.push_back({reading.subject, kPower, *sensor.watts});
    }
  }
  if (largest_process > 0) readings.push_back({"", kResidentMemory, largest_process});
  return readings;
}

}  // namespace lmprof::live
