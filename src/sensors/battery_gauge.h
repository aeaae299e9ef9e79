// Turns a battery's current and voltage into power. Vendors differ in the current's sign, and some
// give milliamperes where the kernel specifies microamperes. One reading can't tell which, since
// 9000 may be 9 A or a dip to 9 mA. So readings are held back until enough of them show the unit.
#pragma once

#include "sensors/sensor.h"

namespace lmprof::sensors {

// A streamed battery gives these two as its files have them, the voltage first. The receiver turns
// them into power, since only it knows when the recording ends. They never reach a trace.
inline constexpr trace::Quantity kRawVoltage{"raw voltage", ""};
inline constexpr trace::Quantity kRawCurrent{"raw current", ""};

class BatteryGauge {
 public:
  explicit BatteryGauge(std::string name) : name_(std::move(name)) {}

  void add(std::uint64_t monotonic_ns, double current, double voltage, Samples& samples);
  // Gives what was held back. Throws Unreadable if the readings fit neither unit.
  void finish(Samples& samples);

 private:
  struct Reading {
    std::uint64_t ns;
    double current;
    double volts;
  };

  void release(double to_amperes, Samples& samples);

  std::string name_;
  std::vector<Reading> waiting_;
  std::size_t large_ = 0;
};

}  // namespace lmprof::sensors
