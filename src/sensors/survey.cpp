// Runs the search for each kind of sensor, and explains the kinds that this device lacks.
#include "sensors/survey.h"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace lmprof::sensors {
namespace {

// The order matters: a lone hwmon rail counts as the device's power only if no earlier source
// measures power, and NVML is skipped if a GPU was found before it. A Raspberry Pi's firmware
// takes the place of cpufreq.
constexpr std::array kSources = {
    find_raspberry_pi, find_cpus, find_cgroup,        find_thermal_zones, find_gpus,
    find_nvml,         find_rapl, find_android_rails, find_batteries,     find_hwmon_rails};

}  // namespace

bool Survey::has(std::string_view topic) const {
  return std::any_of(abilities.begin(), abilities.end(), [&](const Ability& ability) {
    return ability.topic == topic && ability.is_available;
  });
}

bool Survey::mentions(std::string_view topic) const {
  return std::any_of(abilities.begin(), abilities.end(),
                     [&](const Ability& ability) { return ability.topic == topic; });
}

bool Survey::is_in_android_app() const {
  // The SELinux context reads "u:r:untrusted_app_27:s0:c1" or "u:r:runas_app:s0:c1".
  const std::string context = text_or_empty(root / "proc/self/attr/current");
  return context.starts_with("u:r:") && context.find("_app") != std::string::npos;
}

std::string Survey::unique(const std::string& subject) {
  const int count = ++subjects[subject];
  return count == 1 ? subject : subject + " #" + std::to_string(count);
}

void Survey::add_file(const std::string& subject, trace::Quantity quantity, const Path& file,
                      double scale, std::chrono::milliseconds period) {
  sensors.push_back({subject + " " + std::string(quantity.name), period, [=](Samples& samples) {
                       samples.push_back({subject, quantity, read_number(file) * scale});
                     }});
}

Survey survey_device(Delivery delivery, int pid) {
  const char* root = std::getenv("LMPROF_SENSOR_ROOT");
  Survey survey{root != nullptr ? root : "/", delivery, pid};
  for (const auto find : kSources) find(survey);
  const auto explain_silence = [&](const char* topic, const char* why, const char* fix) {
    if (!survey.mentions(topic)) survey.cannot(topic, why, fix);
  };
  if (survey.is_in_android_app()) {
    for (const char* topic : {topics::kTemperature, topics::kGpu, topics::kPower}) {
      explain_silence(topic, "Android hides it from apps",
                      "record from a computer, with --on adb://");
    }
  }
  explain_silence(topics::kTemperature, "the kernel shows no thermal zone",
                  "a virtual machine has none; record on the hardware itself");
  explain_silence(topics::kGpu, "no Adreno, Mali, Xclipse, PowerVR or NVIDIA GPU was found",
                  "none is needed to time a GPU's kernels");
  explain_silence(topics::kPower, "no RAPL zone, power rail or battery was found",
                  "log an external meter, and join it with `lmprof report --power LOG`");
  return survey;
}

std::string list_some(const std::vector<std::string>& names) {
  constexpr std::size_t kMax = 4;
  std::string text;
  for (std::size_t index = 0; index < std::min(names.size(), kMax); ++index)
    text += (index > 0 ? ", " : "") + names[index];
  return names.size() > kMax ? text + " and " + std::to_string(names.size() - kMax) + " more"
                             : text;
}

}  // namespace lmprof::sensors
