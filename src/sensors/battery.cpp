// The power that a battery gives, which is the whole device's unless that is plugged in.
#include <cmath>

#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

// Vendors differ in the sign, and some give thousandths where the kernel asks for millionths. No
// running device draws under 10 mA or, in these units, over 10 A.
double read_watts(const Path& battery) {
  if (!can_read(battery / "current_now") || !can_read(battery / "voltage_now"))
    return std::abs(read_number(battery / "power_now")) / 1e6;
  const double current = std::abs(read_number(battery / "current_now"));
  const double voltage = read_number(battery / "voltage_now");
  return current / (current < 1e4 ? 1e3 : 1e6) * voltage / (voltage < 1e5 ? 1e3 : 1e6);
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
    if (text_or_empty(supply / "scope") == "Device") continue;  // a mouse's
    if (type == "Battery" || supply.filename() == "battery") batteries.push_back(supply);
    const bool charges = type == "Mains" || type == "Wireless" || type.starts_with("USB");
    if (charges && can_read(supply / "online")) chargers.push_back(supply / "online");
  }
  // A phone may show its one battery through several chips. Android's own name for it is this.
  if (const Path main = survey.root / "sys/class/power_supply/battery"; is_present(main))
    batteries = {main};

  for (const Path& battery : batteries) {
    const std::string name = survey.unique(battery.filename());
    if (!can_read(battery / "power_now") && !can_read(battery / "current_now")) {
      survey.cannot(topics::kPower, "the current of " + name + " can't be read",
                    "in Termux, record over adb instead");
      continue;
    }
    survey.sensors.push_back(
        {name, kOften, [=](Samples& samples) {
           const bool plugged_in = is_plugged_in(battery, chargers);
           samples.push_back({name, trace::quantities::kPluggedIn, plugged_in ? 1.0 : 0.0});
           if (!plugged_in)
             samples.push_back({name, trace::quantities::kPower, read_watts(battery)});
         }});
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
