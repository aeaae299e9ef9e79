// Sensors for a board's power monitors: Jetson's INA3221, and any hwmon chip that gives power.
#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

constexpr int kMaxChannels = 8;

Path channel_file(const Path& chip, const char* kind, int channel, const char* what) {
  return chip / (kind + std::to_string(channel) + "_" + what);
}

// The INA3221 gives millivolts and milliamperes. Its channels after the third are shunt voltages
// and sums, and are skipped.
void add_ina3221(Survey& survey, const Path& chip, std::vector<std::string>& rails) {
  for (int channel = 1; channel <= 3; ++channel) {
    const std::string label = text_or_empty(channel_file(chip, "in", channel, "label"));
    const Path volts = channel_file(chip, "in", channel, "input");
    const Path amperes = channel_file(chip, "curr", channel, "input");
    if (label.empty() || label == "NC" || !can_read(amperes)) continue;
    const std::string& rail = rails.emplace_back(survey.unique(label));
    survey.sensors.push_back(
        {rail + " power", kFastPeriod, [=](Samples& samples) {
           samples.push_back(
               {rail, trace::quantities::kPower, read_number(volts) * read_number(amperes) / 1e6});
         }});
  }
}

// Before JetPack 5, the INA3221 has a driver outside hwmon, which gives milliwatts. False if there
// is no such chip.
bool add_ina3221x(Survey& survey, std::vector<std::string>& rails) {
  bool is_found = false;
  for (const Path& chip : entries(survey.root / "sys/bus/i2c/drivers/ina3221x")) {
    // The folder is "iio:device0" or the like, and "iio_device" in early releases.
    const std::vector<Path> folders = entries(chip, "iio");
    if (folders.empty()) continue;
    is_found = true;
    for (const std::string channel : {"0", "1", "2"}) {
      const std::string label = text_or_empty(folders[0] / ("rail_name_" + channel));
      const Path file = folders[0] / ("in_power" + channel + "_input");
      if (label.empty() || label == "NC" || !can_read(file)) continue;
      survey.add_file(rails.emplace_back(survey.unique(label)), trace::quantities::kPower, file,
                      1e-3);
    }
  }
  return is_found;
}

void add_power_channels(Survey& survey, const Path& chip, const std::string& name,
                        std::vector<std::string>& rails) {
  for (int channel = 1; channel <= kMaxChannels; ++channel) {
    Path file = channel_file(chip, "power", channel, "input");
    if (!can_read(file)) file = channel_file(chip, "power", channel, "average");
    if (!can_read(file)) continue;
    std::string label = text_or_empty(channel_file(chip, "power", channel, "label"));
    if (label.empty()) label = text_or_empty(chip / "label");
    survey.add_file(rails.emplace_back(survey.unique(!label.empty()  ? label
                                                     : !name.empty() ? name
                                                                     : chip.filename().string())),
                    trace::quantities::kPower, file, 1e-6);
  }
}

}  // namespace

void find_hwmon_rails(Survey& survey) {
  std::vector<std::string> rails;
  bool has_ina3221 = false;
  for (const Path& chip : entries(survey.root / "sys/class/hwmon")) {
    const std::string name = text_or_empty(chip / "name");
    // A battery appears under hwmon too, but doesn't say there whether it is charging. battery.cpp
    // reads it instead.
    if (is_present(survey.root / "sys/class/power_supply" / name) && !name.empty()) continue;
    has_ina3221 = has_ina3221 || name == "ina3221";
    name == "ina3221" ? add_ina3221(survey, chip, rails)
                      : add_power_channels(survey, chip, name, rails);
  }
  const bool has_ina3221x = !has_ina3221 && add_ina3221x(survey, rails);
  if (rails.empty()) {
    if (has_ina3221x)
      survey.cannot(topics::kPower, "this user may not read the INA3221",
                    "sudo chmod a+r /sys/bus/i2c/drivers/ina3221x/*/iio*/{rail_name,in_power}*");
    if (has_ina3221)
      survey.cannot(topics::kPower, "this user may not read the INA3221",
                    "sudo chmod a+r /sys/class/hwmon/*/curr?_input");
    return;
  }
  for (const std::string& rail : trace::jetson_total(rails))
    survey.rank(rail, trace::RailRank::kBoard);
  // A Jetson has several rails, so one that alone can be read is only a part.
  if (rails.size() == 1 && !has_ina3221x && trace::jetson_total(rails).empty() &&
      !survey.has(topics::kPower))
    survey.rank(rails[0], trace::RailRank::kOnlyRail);
  survey.can(topics::kPower, list_some(rails));
}

}  // namespace lmprof::sensors
