// Sensors for what only a Raspberry Pi's firmware knows: the real clock, throttling, under-voltage
// and a Pi 5's power. They send the commands of `vcgencmd` through the firmware's mailbox.
#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <sstream>

#include "posix/descriptor.h"
#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

constexpr char kThrottlingTopic[] = "firmware throttling";
// The rail that is the sum of the others. Its name tells the report's reader what it leaves out.
constexpr char kPmicTotal[] = "PMIC outputs (no USB, HATs, fan or losses)";
// The firmware converts 26 channels for each reading, and the kernel's own requests wait meanwhile.
constexpr std::chrono::milliseconds kPmicPeriod{200};

class Firmware {
 public:
  explicit Firmware(const Path& device) : device_(open(device.c_str(), O_RDONLY | O_CLOEXEC)) {}

  // Throws Unreadable.
  std::string ask(std::string_view command) const {
    // The message has one property tag, whose text holds the command and then the answer.
    struct Message {
      std::uint32_t size = sizeof(Message);
      std::uint32_t status = 0;
      std::uint32_t tag = 0x30080;
      std::uint32_t value_size = 1024;
      std::uint32_t answer_size = 0;
      std::uint32_t error = 0;
      std::array<char, 1024> text{};
      std::uint32_t end_tag = 0;
    } message;
    command.copy(message.text.data(), message.text.size() - 1);
    if (ioctl(device_.get(), _IOWR(100, 0, char*), &message) < 0)
      throw Unreadable(std::strerror(errno));
    if (message.error != 0) throw Unreadable("the firmware refuses " + std::string(command));
    return {message.text.data(), strnlen(message.text.data(), message.text.size())};
  }

  // Reads an answer such as "throttled=0x50005" or "frequency(0)=1500012800".
  std::uint64_t ask_number(std::string_view command, std::string_view key) const {
    const std::string answer = ask(command);
    const std::size_t equals = answer.find('=');
    if (!answer.starts_with(key) || equals == std::string::npos)
      throw Unreadable("the firmware gives no number for " + std::string(command));
    return std::strtoull(answer.c_str() + equals + 1, nullptr, 0);
  }

 private:
  posix::Descriptor device_;
};

void read_throttling(const Firmware& firmware, Samples& samples) {
  // The low bits tell the present state. The three for the clock stand for a cap, throttling and
  // the soft temperature limit. The bits from 16 on tell what has happened since the boot.
  constexpr std::uint64_t kLowVoltage = 0x1;
  constexpr std::uint64_t kLoweredClock = 0xe;
  const std::uint64_t bits = firmware.ask_number("get_throttled", "throttled");
  const auto add = [&](trace::Quantity quantity, std::uint64_t mask) {
    samples.push_back({"firmware", quantity, (bits & mask) != 0 ? 1.0 : 0.0});
  };
  add(trace::quantities::kUnderVoltage, kLowVoltage);
  add(trace::quantities::kFirmwareThrottling, kLoweredClock);
}

// Each rail has lines such as "VDD_CORE_A current(7)=0.75A" and "VDD_CORE_V volt(15)=0.72V".
void read_pmic(const Firmware& firmware, Samples& samples) {
  std::map<std::string, double> amperes;
  std::map<std::string, double> volts;
  std::istringstream lines(firmware.ask("pmic_read_adc"));
  for (std::string name, reading; lines >> name >> reading;) {
    const std::size_t equals = reading.find('=');
    if (name.size() < 3 || equals == std::string::npos) continue;
    const double value = std::strtod(reading.c_str() + equals + 1, nullptr);
    const std::string rail = name.substr(0, name.size() - 2);
    if (name.ends_with("_A") && reading.ends_with('A')) amperes[rail] = value;
    if (name.ends_with("_V") && reading.ends_with('V')) volts[rail] = value;
  }
  amperes.erase("EXT5V");  // the input, which would contain all the others
  const auto has_voltage = [&](const auto& rail) { return volts.contains(rail.first); };
  if (!amperes.contains("VDD_CORE") || !std::all_of(amperes.begin(), amperes.end(), has_voltage))
    throw Unreadable("the firmware's list of rails is not whole");
  double total = 0;
  for (const auto& [rail, current] : amperes) {
    samples.push_back({rail, trace::quantities::kPower, current * volts[rail]});
    total += samples.back().value;
  }
  samples.push_back({kPmicTotal, trace::quantities::kPower, total});
}

// Gives the cause if the reading fails, and else an empty text.
std::string why_unreadable(const Sensor& sensor) {
  try {
    Samples samples;
    sensor.read(samples);
    return {};
  } catch (const Unreadable& error) {
    return error.what();
  }
}

// Gives the cause if the firmware does not answer, and then adds nothing.
std::string watch_firmware(Survey& survey, const Path& device) {
  const auto firmware = std::make_shared<const Firmware>(device);
  // All cores share one clock.
  const std::string cpus = text_or_empty(survey.root / "sys/devices/system/cpu/present");
  const std::string subject = cpus.empty() ? "CPU" : "CPU " + cpus;
  const auto read_clock = [=](Samples& samples) {
    const auto hertz = static_cast<double>(firmware->ask_number("measure_clock arm", "frequency"));
    if (hertz > 0) samples.push_back({subject, trace::quantities::kCpuFrequency, hertz / 1e6});
  };
  const Sensor clock{subject + " frequency", kFastPeriod, read_clock};
  if (std::string cause = why_unreadable(clock); !cause.empty()) return cause;
  survey.sensors.push_back(clock);
  survey.can(topics::kFrequency, subject + ", as the firmware measures it");
  survey.sensors.push_back({kThrottlingTopic, kFastPeriod,
                            [=](Samples& samples) { read_throttling(*firmware, samples); }});
  survey.can(kThrottlingTopic, "by heat and by under-voltage");

  const Sensor pmic{"PMIC rails", kPmicPeriod,
                    [=](Samples& samples) { read_pmic(*firmware, samples); }};
  if (!why_unreadable(pmic).empty()) return {};  // as on every model before the Pi 5
  survey.sensors.push_back(pmic);
  survey.rank(kPmicTotal, trace::RailRank::kComponents);
  survey.can(topics::kPower, kPmicTotal);
  return {};
}

// The kernel's alarm for under-voltage, which anyone may read. It is updated every two seconds.
std::optional<Path> voltage_alarm(const Path& root) {
  for (const Path& chip : entries(root / "sys/class/hwmon")) {
    if (text_or_empty(chip / "name") == "rpi_volt") return chip / "in0_lcrit_alarm";
  }
  return std::nullopt;
}

}  // namespace

void find_raspberry_pi(Survey& survey) {
  // Recent systems give the video group only the first, which takes nothing but such commands.
  std::string why;
  std::string fix;
  for (const std::string name : {"dev/vcio_gencmd", "dev/vcio"}) {
    const Path device = survey.root / name;
    if (!is_present(device)) continue;
    const bool may_open = can_read(device);
    const std::string cause = may_open ? watch_firmware(survey, device) : "";
    if (may_open && cause.empty()) return;
    if (!why.empty()) continue;
    why = may_open ? "/" + name + " gives no answer" : "this user may not open /" + name;
    if (may_open) why += " (" + cause + ")";
    fix = may_open ? "see what `vcgencmd measure_clock arm` says"
                   : "join the video group with `sudo usermod -aG video $USER`, and log in again";
  }
  const std::optional<Path> alarm = voltage_alarm(survey.root);
  if (why.empty()) {
    if (!alarm) return;
    why = "there is no /dev/vcio";
    fix = "give a container /dev/vcio_gencmd or /dev/vcio, or use Raspberry Pi's own kernel";
  }
  survey.cannot(topics::kFrequency,
                "only a Raspberry Pi's firmware knows the real clock, and " + why, fix);
  survey.cannot(kThrottlingTopic, why, fix);
  if (text_or_empty(survey.root / "proc/device-tree/compatible").find("bcm2712") !=
      std::string::npos)
    survey.cannot(topics::kPower, "the firmware reads the PMIC's rails, and " + why, fix);
  if (!alarm || !can_read(*alarm)) return;
  survey.add_file("firmware", trace::quantities::kUnderVoltage, *alarm, 1, kSlowPeriod);
  survey.can("under-voltage", "from the kernel's alarm, up to two seconds late");
}

}  // namespace lmprof::sensors
