// What an ETDump's times tell about their clock. ExecuTorch's own is in nanoseconds, but its ports
// count cycles, microseconds or the system's ticks, often in 32 bits, or have no clock at all.
#include <algorithm>
#include <numeric>
#include <utility>

#include "import/errors.h"
#include "import/traces/etdump.h"

namespace lmprof::import {

void undo_overflows(std::vector<DumpedRun>& runs) {
  constexpr std::int64_t kPeriod = std::int64_t{1} << 32;
  const auto is_wider = [](const DumpedEvent& event) {
    return !event.is_delegates && std::max(event.begin, event.end) >= kPeriod;
  };
  for (const DumpedRun& run : runs) {
    if (std::ranges::any_of(run, is_wider)) return;
  }
  std::int64_t passed = 0;
  std::int64_t last_reading = 0;
  const auto advance_to = [&](std::int64_t reading) {
    if (reading < std::exchange(last_reading, reading)) passed += kPeriod;
  };
  for (DumpedRun& run : runs) {
    const auto first = std::ranges::find(run, false, &DumpedEvent::is_delegates);
    if (first == run.end()) continue;
    advance_to(first->begin);
    const std::int64_t passed_before = passed;
    for (DumpedEvent& event : run) {
      if (!event.is_delegates) {
        advance_to(event.end);
        if (event.begin > event.end) event.begin -= kPeriod;
      }
      event.begin += passed;
      event.end += passed;
    }
    // A whole run may last for several periods, which its instructions have counted.
    DumpedEvent& whole = run.back();
    if (passed > passed_before && whole.name == "Method::execute" && whole.begin > first->begin)
      whole.begin -= (whole.begin - first->begin + kPeriod - 1) / kPeriod * kPeriod;
  }
}

void check_clock_ran(std::span<const DumpedCall> calls) {
  if (std::ranges::any_of(calls, [](const DumpedCall& call) { return call.event.ticks() > 0; }))
    return;
  refuse(
      "this ETDump's clock stood still. Give ExecuTorch's platform layer a clock, in "
      "et_pal_current_ticks().");
}

// XNNPACK times its ops in whole microseconds, which ExecuTorch turns into ticks. So their greatest
// common divisor is the ticks of a microsecond. Some ports claim nanoseconds and count cycles, but
// under 1 GHz the ops then don't fit in their calls.
bool shows_nanoseconds(std::span<const DumpedCall> calls) {
  constexpr std::int64_t kMicrosecondNs = 1000;
  std::int64_t divisor = 0;
  double ops = 0;
  double around_ops = 0;
  for (const DumpedCall& call : calls) {
    if (!call.has_xnnpack_ops) continue;
    around_ops += static_cast<double>(call.event.ticks());
    for (const DumpedEvent& op : call.inside) {
      divisor = std::gcd(divisor, op.ticks());
      ops += static_cast<double>(op.ticks());
    }
  }
  return divisor == kMicrosecondNs && ops <= around_ops;
}

}  // namespace lmprof::import
