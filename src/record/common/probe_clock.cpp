// Chooses between the cycle counter and CLOCK_MONOTONIC, and measures that clock's rate and cost.
#include "record/common/probe_clock.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include "abi/ring.h"

namespace lmprof::record {
namespace {

abi::ClockSource choose_source() {
#if defined(__aarch64__)
  return abi::ClockSource::kCycleCounter;
#else
  // The kernel keeps the TSC only if it is steady and agrees between cores.
  std::string name;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> name;
  return name == "tsc" ? abi::ClockSource::kCycleCounter : abi::ClockSource::kMonotonic;
#endif
}

double measure_stamp_cost(abi::ClockSource source) {
  constexpr std::size_t kStamps = 512;
  constexpr int kTrials = 8;
  std::vector<abi::Word> words(64 * abi::kBlocks);
  std::uint64_t best = std::numeric_limits<std::uint64_t>::max();
  for (int round = 0; round < kTrials; ++round) {
    abi::RingControl control{};
    abi::RingWriter ring(control, words);
    const std::uint64_t begin = abi::monotonic_ns();
    for (std::size_t stamp = 0; stamp < kStamps; ++stamp) {
      ring.stamp(abi::make_stamp(abi::Tag::kNodeStart, abi::read_clock(source)));
    }
    best = std::min(best, abi::monotonic_ns() - begin);
  }
  return static_cast<double>(best) / kStamps;
}

}  // namespace

ProbeClock::ProbeClock() : source_(choose_source()), origin_ns_(abi::monotonic_ns()) {
  const trace::ClockSnapshot before = first_ = snapshot();
  stamp_cost_ns_ = measure_stamp_cost(source_);
  const trace::ClockSnapshot after = snapshot();
  const auto elapsed_ns = static_cast<std::uint64_t>(after.host_ns - before.host_ns);
  ticks_per_ms_ = std::max<abi::Ticks>(
      1, (after.ticks - before.ticks) * 1'000'000 / std::max<std::uint64_t>(elapsed_ns, 1));
}

double ProbeClock::measure_ticks_per_ms() const {
  const trace::ClockSnapshot last = snapshot();
  return static_cast<double>(last.ticks - first_.ticks) * 1e6 /
         static_cast<double>(last.host_ns - first_.host_ns);
}

trace::ClockSnapshot ProbeClock::snapshot() const {
  // The tightest of a few tries, since an interrupt may fall between the reads.
  trace::ClockSnapshot best{.error_ns = std::numeric_limits<std::uint64_t>::max()};
  for (int attempt = 0; attempt < 5; ++attempt) {
    const std::uint64_t before = abi::monotonic_ns();
    const abi::Ticks ticks = now();
    const std::uint64_t half_width = (abi::monotonic_ns() - before) / 2;
    if (half_width < best.error_ns) {
      best = {kProbeClockId, ticks, static_cast<std::int64_t>(before + half_width - origin_ns_),
              half_width};
    }
  }
  return best;
}

}  // namespace lmprof::record
