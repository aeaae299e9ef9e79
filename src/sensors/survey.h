// Finds out which sensors a device has. Each kind of sensor is a file in this folder, with a find_
// function that adds to a Survey, and a line in survey.cpp.
#pragma once

#include <map>
#include <variant>

#include "sensors/files.h"
#include "sensors/sensor.h"
#include "trace/rails.h"

namespace lmprof::sensors {

// A line of `lmprof doctor`: something that can be measured, or that can't, with the cause and the
// fix.
struct Ability {
  std::string topic;
  bool is_available = false;
  std::string detail;
  std::string fix{};
};

// A streamed sensor's samples go to another process, and it is not told when the recording ends.
// So it must keep nothing back for its `finish`.
enum class Delivery { kDirect, kStreamed };

struct Survey {
  Path root;  // where /sys and /proc are looked for; "/" except in tests
  Delivery delivery = Delivery::kDirect;
  int pid = 0;  // of the process whose limits count; 0 for this one
  std::vector<Sensor> sensors{};
  std::vector<Ability> abilities{};
  std::map<std::string, std::variant<std::string, std::int64_t>> properties{};
  std::map<std::string, int> subjects{};

  void can(std::string topic, std::string detail) {
    abilities.push_back({std::move(topic), true, std::move(detail)});
  }
  void cannot(std::string topic, std::string why, std::string fix) {
    abilities.push_back({std::move(topic), false, std::move(why), std::move(fix)});
  }
  bool has(std::string_view topic) const;
  // Whether a source has said that the topic can be measured, or that it can't.
  bool mentions(std::string_view topic) const;
  // Whether this process has an Android app's rights, as in Termux and under run-as.
  bool is_in_android_app() const;
  // Says that a power rail may count towards the device's total: see trace/rails.h.
  void rank(const std::string& rail, trace::RailRank rank) {
    properties["rail." + rail] = static_cast<std::int64_t>(rank);
  }

  // Gives `subject`, with " #2" and so on added if it was given out before.
  std::string unique(const std::string& subject);
  // Adds a sensor for a file that holds one number, which is multiplied by `scale`.
  void add_file(const std::string& subject, trace::Quantity quantity, const Path& file,
                double scale, std::chrono::milliseconds period = kFastPeriod);
};

namespace topics {
inline constexpr char kFrequency[] = "CPU frequency";
inline constexpr char kTemperature[] = "temperature";
inline constexpr char kPower[] = "power";
inline constexpr char kGpu[] = "GPU clock and load";
}  // namespace topics

void find_raspberry_pi(Survey& survey);
void find_cpus(Survey& survey);
void find_cgroup(Survey& survey);
void find_thermal_zones(Survey& survey);
void find_gpus(Survey& survey);
void find_nvml(Survey& survey);
void find_rapl(Survey& survey);
void find_android_rails(Survey& survey);
void find_batteries(Survey& survey);
void find_hwmon_rails(Survey& survey);

// Runs all the functions above, under the folder that LMPROF_SENSOR_ROOT names, or else under "/".
Survey survey_device(Delivery delivery = Delivery::kDirect, int pid = 0);

// Joins the first few names, as in "a, b, c, d and 4 more".
std::string list_some(const std::vector<std::string>& names);

}  // namespace lmprof::sensors
