// Sensors for temperature, from the thermal zones and the processor's hwmon chip, or else from
// Android's thermal service.
#include <array>
#include <cstdio>
#include <sstream>

#include "sensors/helper_program.h"
#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

// A zone that is switched off gives such values as -256 degrees.
void add_if_plausible(Samples& samples, const std::string& subject, double celsius) {
  if (celsius >= 1 && celsius <= 150)
    samples.push_back({subject, trace::quantities::kTemperature, celsius});
}

// False for the zones in which Qualcomm's kernels report battery levels and current limits.
bool is_temperature(const std::string& type) {
  constexpr std::array kOthers = {"bat-lvl", "vbat", "ibat", "bcl", "lmh-dcvs", "vph-lvl"};
  return type != "soc" && type != "socd" &&
         std::none_of(kOthers.begin(), kOthers.end(),
                      [&](const char* word) { return type.find(word) != std::string::npos; });
}

// Reads the section of current temperatures. The cached ones before it may be minutes old.
void read_thermal_service(const Path& dumpsys, Samples& samples) {
  const std::string text = HelperProgram(dumpsys, {"thermalservice"}).output();
  const std::size_t start = text.find("Current temperatures from HAL");
  if (start == std::string::npos) throw Unreadable("it shows no current temperatures");
  std::istringstream lines(text.substr(text.find('\n', start) + 1));
  double celsius = 0;
  int type = 0;
  std::array<char, 64> name{};
  for (std::string line;
       std::getline(lines, line) &&
       std::sscanf(line.c_str(), " Temperature{mValue=%lf, mType=%d, mName=%63[^,]", &celsius,
                   &type, name.data()) == 3;) {
    const bool is_battery_limit = type >= 6 && type <= 8;
    if (!is_battery_limit) add_if_plausible(samples, name.data(), celsius);
  }
}

}  // namespace

void find_thermal_zones(Survey& survey) {
  std::vector<std::string> names;
  const auto watch = [&](const std::string& type, const Path& file) {
    if (!can_read(file)) return;
    const std::string& subject = names.emplace_back(survey.unique(type));
    survey.sensors.push_back({subject + " temperature", kSlowPeriod, [=](Samples& samples) {
                                add_if_plausible(samples, subject, read_number(file) / 1000);
                              }});
  };
  const std::vector<Path> zones = entries(survey.root / "sys/class/thermal", "thermal_zone");
  for (const Path& zone : zones) {
    const std::string type = text_or_empty(zone / "type");
    if (is_temperature(type)) watch(type.empty() ? zone.filename().string() : type, zone / "temp");
  }
  // Of hwmon's chips, only processors are read, since reading a disk's or a radio's temperature may
  // wake it.
  for (const Path& chip : entries(survey.root / "sys/class/hwmon")) {
    const std::string name = text_or_empty(chip / "name");
    if (name == "coretemp" || name == "k10temp" || name == "amdgpu")
      watch(name, chip / "temp1_input");
  }

  const Path dumpsys = survey.root / "system/bin/dumpsys";
  if (names.empty() && is_present(dumpsys) && !survey.is_in_android_app()) {
    names.emplace_back("dumpsys thermalservice");
    survey.sensors.push_back({names.back(), std::chrono::seconds(5), [dumpsys](Samples& samples) {
                                read_thermal_service(dumpsys, samples);
                              }});
  }
  if (!names.empty()) {
    survey.can(topics::kTemperature, list_some(names));
  } else if (!zones.empty() && !survey.is_in_android_app()) {
    survey.cannot(topics::kTemperature, "this user may not read the thermal zones",
                  "record as a user who may");
  }
}

}  // namespace lmprof::sensors
