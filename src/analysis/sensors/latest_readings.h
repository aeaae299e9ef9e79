// The present value of the sensors, in a trace that is still being written.
#pragma once

#include "analysis/sensors/sensor_totals.h"

namespace lmprof::analysis {

// The power on a rail that counts energy is its mean over this time. Older samples are not needed.
inline constexpr double kPowerWindowNs = 0.5e9;

struct Reading {
  std::string subject;
  trace::Quantity quantity;
  double value = 0;
};

// Gives clocks, GPU load, temperatures, power and energy for each sensor, and the resident memory
// of the largest process. `now_ns` counts from the recording's begin.
std::vector<Reading> latest_readings(const SensorTotals& sensors, double now_ns);

}  // namespace lmprof::analysis
