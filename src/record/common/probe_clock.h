// The recorder's view of the clock that the probe reads. It chooses that clock, takes snapshots
// that pair its ticks with CLOCK_MONOTONIC, and measures what writing one stamp costs.
#pragma once

#include <cstdint>

#include "abi/clock.h"
#include "trace/events.h"

namespace lmprof::record {

// The id of the probe's clock in the trace. The session's own ids start above it.
inline constexpr trace::ClockId kProbeClockId = 1;

class ProbeClock {
 public:
  ProbeClock();

  abi::ClockSource source() const { return source_; }
  abi::Ticks now() const { return abi::read_clock(source_); }
  trace::ClockSnapshot snapshot() const;
  std::uint64_t origin_ns() const { return origin_ns_; }  // on CLOCK_MONOTONIC

  // Rough, from the first 100 µs or so. Use it only for thresholds and estimates.
  abi::Ticks ticks_per_ms() const { return ticks_per_ms_; }
  // Precise, since it is measured over all the time since this object was made.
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
