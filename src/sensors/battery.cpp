// A sensor for power, from a battery's fuel gauge. That is the whole device's power, unless a
// charger is plugged in.
#include <algorithm>
#include <cmath>
#include <memory>

#include "sensors/battery_gauge.h"
#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

void read_battery(const std::string& name, const Path& folder, Delivery delivery,
                  BatteryGauge& gauge, Samples& samples) {
  if (!can_read(folder / "current_now") || !can_read(folder / "voltage_now"))
    return samples.push_back(
        {name, trace::quantities::kPower, std::abs(read_number(folder / "power_now")) / 1e6});
  const double current = read_number(folder / "current_now");
  const double voltage = read_number(folder / "voltage_now");
  if (delivery == Delivery::kDirect)
    return gauge.add(abi::monotonic_ns(), current, voltage, samples);
  samples.push_back({name, kRawVoltage, voltage});
  samples.push_back({name, kRawCurrent, current});
}

// A weak charger leaves the status at "Discharging" while it supplies part of the power.
bool is_plugged_in(const Path& battery, const std::vector<Path>& chargers) {
  const std::string status = text_or_empty(battery / "status");
  return status == "Charging" || (chargers.empty() && status != "Discharging") ||
         std::any_of(chargers.begin(), chargers.end(),
                     [](const Path& online) { return number_in(online).value_or(0) > 0; });
}

}  // namespace

void find_batteries(Survey& survey) {
  std::vector<Path> batteries;
  std::vector<Path> chargers;
  for (const Path& supply : entries(survey.root / "sys/class/power_supply")) {
    const std::string type = text_or_empty(supply / "type");
    if (text_or_empty(supply / "scope") == "Device") continue;  // the battery of a mouse or similar
    if (type == "Battery" || supply.filename() == "battery") batteries.push_back(supply);
    const bool charges = type == "Mains" || type == "Wireless" || type.starts_with("USB");
    if (charges && can_read(supply / "online")) chargers.push_back(supply / "online");
  }
  // A phone may show its one battery through several chips. Android calls the main one "battery".
  if (const Path main = survey.root / "sys/class/power_supply/battery"; is_present(main))
    batteries = {main};

  for (const Path& battery : batteries) {
    const std::string name = survey.unique(battery.filename());
    if (!can_read(battery / "power_now") && !can_read(battery / "current_now")) {
      survey.cannot(topics::kPower, "the current of " + name + " can't be read",
                    "in Termux, record over adb instead");
      continue;
    }
    const auto gauge = std::make_shared<BatteryGauge>(name);
    const auto read = [=, delivery = survey.delivery](Samples& samples) {
      const bool plugged_in = is_plugged_in(battery, chargers);
      samples.push_back({name, trace::quantities::kPluggedIn, plugged_in ? 1.0 : 0.0});
      if (!plugged_in) read_battery(name, battery, delivery, *gauge, samples);
    };
    const auto finish = [=](Samples& samples) {
      read(samples);
      gauge->finish(samples);
    };
    survey.sensors.push_back({name, kFastPeriod, read, finish});
    survey.rank(name, trace::RailRank::kBattery);
    if (is_plugged_in(battery, chargers)) {
      survey.cannot(topics::kPower,
                    name + " is plugged in, so its current is not what the device uses",
                    "unplug the charger; for a phone, connect adb over Wi-Fi");
    } else {
      survey.can(topics::kPower, name);
    }
  }
}

}  // namespace lmprof::sensors
