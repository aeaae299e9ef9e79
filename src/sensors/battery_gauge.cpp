// Decides whether a battery counts in milliamperes or microamperes, and computes its power.
#include "sensors/battery_gauge.h"

#include <algorithm>
#include <cmath>

namespace lmprof::sensors {
namespace {

// A reading this large can't be in milliamperes. kEnoughLarge of them prove microamperes.
constexpr double kNoMilliamperes = 1e4;
constexpr std::size_t kEnoughLarge = 5;

}  // namespace

void BatteryGauge::add(std::uint64_t monotonic_ns, double current, double voltage,
                       Samples& samples) {
  waiting_.push_back({monotonic_ns, std::abs(current), voltage / (voltage < 1e5 ? 1e3 : 1e6)});
  if (std::abs(current) >= kNoMilliamperes) ++large_;
  if (large_ >= kEnoughLarge) release(1e-6, samples);
}

void BatteryGauge::finish(Samples& samples) {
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

void BatteryGauge::release(double to_amperes, Samples& samples) {
  for (const Reading& reading : waiting_) {
    samples.push_back({.subject = name_,
                       .quantity = trace::quantities::kPower,
                       .value = reading.current * to_amperes * reading.volts,
                       .monotonic_ns = reading.ns});
  }
  waiting_.clear();
}

}  // namespace lmprof::sensors
