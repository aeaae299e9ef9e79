// Chooses the probe's clock, pairs it with the host's, and measures what reading it costs.
#pragma once

#include <cstdint>

#include "abi/clock.h"
#include "trace/events.h"

namespace lmprof::record {

// The session hands out larger ids for everything else.
inline constexpr trace::ClockId kProbeClockId = 1;

class ProbeClock {
 public:
  ProbeClock();

  abi::ClockSource source() const { return source_; }
  abi::Ticks now() const { return abi::read_clock(source_); }
  trace::ClockSnapshot snapshot() const;
  std::uint64_t origin_ns() const { return origin_ns_; }  // on CLOCK_MONOTONIC

  // From a calibration of some 100 µs: for thresholds and estimates.
  abi::Ticks ticks_per_ms() const { return ticks_per_ms_; }
  // Over all the time since this was made.
  double measure_ticks_per_ms() const;
  double stamp_cost_ns() const { return stamp_cost_ns_; }

 private:
  abi::ClockSource source_;
  std::uint64_t origin_ns_;
  trace::ClockSnapshot first_;
  abi::Ticks ticks_per_ms_ = 1;
  double stamp_cost_ns_ = 0;
};

}  // namespace lmprof::record
