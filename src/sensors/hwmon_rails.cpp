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
  if (rails.empty()) {
    if (has_ina3221)
      survey.cannot(topics::kPower, "this user may not read the INA3221",
                    "sudo chmod a+r /sys/class/hwmon/*/curr?_input");
    return;
  }
  for (const std::string& rail : trace::jetson_total(rails))
    survey.rank(rail, trace::RailRank::kBoard);
  if (rails.size() == 1 && trace::jetson_total(rails).empty() && !survey.has(topics::kPower))
    survey.rank(rails[0], trace::RailRank::kOnlyRail);
  survey.can(topics::kPower, list_some(rails));
}

}  // namespace lmprof::sensors
