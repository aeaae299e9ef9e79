// A sensor for power, from a battery's fuel gauge. That is the whole device's power, unless a
// charger is plugged in.
#include <cmath>
#include <memory>

#include "sensors/survey.h"

namespace lmprof::sensors {
namespace {

// Turns a battery's current and voltage into power. Vendors differ in the current's sign, and some
// give milliamperes where the kernel specifies microamperes. One reading can't tell which, since
// 9000 may be 9 A or a dip to 9 mA. So readings are held back until enough of them show the unit.
class Gauge {
 public:
  Gauge(std::string name, Path folder) : name_(std::move(name)), folder_(std::move(folder)) {}

  void read(Samples& samples) {
    if (!can_read(folder_ / "current_now") || !can_read(folder_ / "voltage_now"))
      return samples.push_back(
          {name_, trace::quantities::kPower, std::abs(read_number(folder_ / "power_now")) / 1e6});
    const double current = std::abs(read_number(folder_ / "current_now"));
    const double voltage = read_number(folder_ / "voltage_now");
    waiting_.push_back({abi::monotonic_ns(), current, voltage / (voltage < 1e5 ? 1e3 : 1e6)});
    if (current >= kNoMilliamperes) ++large_;
    if (large_ >= kEnoughLarge) release(1e-6, samples);
  }

  void finish(Samples& samples) {
    if (large_ * kEnoughLarge > waiting_.size()) return release(1e-6, samples);
    std::erase_if(waiting_, [](const Reading& each) { return each.current >= kNoMilliamperes; });
    constexpr double kMaxLastingMilliamperes = 6000;
    const auto too_high = std::count_if(waiting_.begin(), waiting_.end(), [](const Reading& each) {
      return each.current > kMaxLastingMilliamperes;
    });
    if (too_high * 2 > std::ssize(waiting_))
      throw Unreadable("its current fits neither milliamperes nor microamperes");
    release(1e-3, samples);
  }

 private:
  // A reading this large can't be in milliamperes. kEnoughLarge of them prove microamperes.
  static constexpr double kNoMilliamperes = 1e4;
  static constexpr std::size_t kEnoughLarge = 5;

  struct Reading {
    std::uint64_t ns;
    double current;
    double volts;
  };

  void release(double to_amperes, Samples& samples) {
    for (const Reading& reading : waiting_) {
      samples.push_back({.subject = name_,
                         .quantity = trace::quantities::kPower,
                         .value = reading.current * to_amperes * reading.volts,
                         .monotonic_ns = reading.ns});
    }
    waiting_.clear();
  }

  std::string name_;
  Path folder_;
  std::vector<Reading> waiting_;
  std::size_t large_ = 0;
};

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
    const auto gauge = std::make_shared<Gauge>(name, battery);
    const auto read = [=](Samples& samples) {
      const bool plugged_in = is_plugged_in(battery, chargers);
      samples.push_back({name, trace::quantities::kPluggedIn, plugged_in ? 1.0 : 0.0});
      if (!plugged_in) gauge->read(samples);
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
