// The arithmetic of --max-overhead. It reads no clock.
#include "record/sources/overhead_limit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <utility>

#include "record/common/failure.h"
#include "sensors/sensor.h"

namespace lmprof::record {
namespace {

constexpr double kLargestSlowdown = 40;
constexpr double kRecordersPart = 0.4;

std::string to_two_digits(double number) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), number < 10 ? "%.2g" : "%.0f", number);
  return text.data();
}

}  // namespace

// A sample of one thread holds up all the others. One costs twice what `scripts/bench sampling`
// measures, since a rare sample finds the caches cold. Few engines gain from over eight threads.
double OverheadLimit::cost_of_samples(int rate) const {
  constexpr double kSecondsASample = 90e-6;
  return rate * kSecondsASample * std::min(cpus_, 8);
}

int OverheadLimit::choose_sample_rate(std::optional<int> asked_for, int usual) {
  const int rate =
      asked_for.value_or(std::min(usual, static_cast<int>(overhead_ / 10 / cost_of_samples(1))));
  for_samples_ = cost_of_samples(rate);
  if (for_samples_ > overhead_ / 2) {
    throw Failure("--sample-rate " + std::to_string(rate) + " may cost " +
                  to_two_digits(100 * for_samples_) +
                  "% here, which is over half of --max-overhead. Lower it, or leave it out.");
  }
  return rate;
}

void OverheadLimit::add(const Usage& usage) {
  // A thread's CPU time advances in steps of some milliseconds.
  constexpr double kShortestLook = 0.05;
  // What `scripts/bench recorder` finds at full speed. It is the first guess.
  constexpr double kUsualShare = 0.01;
  if (!shares_cores_) {
    shares_cores_ =
        usage.seconds >= kShortestLook && usage.engine_seconds > (cpus_ - 0.75) * usage.seconds;
    if (shares_cores_) set_slowdown(kUsualShare / (kRecordersPart * overhead_));
    return;
  }
  unjudged_.seconds += usage.seconds;
  unjudged_.recorder_seconds += usage.recorder_seconds;
  // Long enough to hold a reading of the sensors, which is most of the cost.
  const double sensors_period =
      std::chrono::duration<double>(sensors::kFastPeriod).count() * slowdown_;
  if (unjudged_.seconds < std::max(0.5, sensors_period)) return;
  const Usage judged = std::exchange(unjudged_, {});
  adjust(judged.recorder_seconds / judged.seconds, judged.seconds);
}

void OverheadLimit::adjust(double own_share, double seconds) {
  own_share_ = own_share;
  if (slowdown_ == kLargestSlowdown) {
    at_slowest_.seconds += seconds;
    at_slowest_.recorder_seconds += own_share * seconds;
  }
  // The steps are bounded, since one second says little of the next.
  set_slowdown(slowdown_ * std::clamp(own_share / (kRecordersPart * overhead_), 0.8, 3.0));
}

void OverheadLimit::set_slowdown(double wanted) {
  slowdown_ = std::clamp(wanted, 1.0, kLargestSlowdown);
  largest_slowdown_ = std::max(largest_slowdown_, slowdown_);
}

// A fifth is left as a margin. It is never none, which would leave a long recording with the ops of
// its first seconds.
double OverheadLimit::for_ops() const {
  return std::clamp(0.8 * overhead_ - for_samples_ - own_share_, overhead_ / 10, overhead_ / 2);
}

std::vector<std::string> OverheadLimit::notes() const {
  std::vector<std::string> texts;
  if (largest_slowdown_ >= 2) {
    const std::chrono::duration<double> period = sensors::kFastPeriod * largest_slowdown_;
    texts.push_back(
        "To stay within --max-overhead, sensors other than power were read as seldom as every " +
        to_two_digits(period.count()) +
        " s. A short change of clocks, wait in a server's queue or pause may be missed.");
  }
  constexpr double kFewestSeconds = 10;
  if (at_slowest_.seconds >= kFewestSeconds &&
      at_slowest_.recorder_seconds > overhead_ * at_slowest_.seconds) {
    texts.push_back(
        "--max-overhead was not held: the engine used every core, and even at its "
        "slowest the recorder took " +
        to_two_digits(100 * at_slowest_.recorder_seconds / at_slowest_.seconds) +
        "% of one. Leave it a core, or allow more.");
  }
  return texts;
}

}  // namespace lmprof::record
