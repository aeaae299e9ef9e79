// Checks graph runs, counters and stack frames for values that only a damaged trace could hold.
#include "trace/possible_values.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace lmprof::trace {
namespace {

bool is_valid(const GraphRun& run, std::size_t kernels) {
  // This many ticks last for months on any clock.
  constexpr Ticks kLongestKernel = Ticks{1} << 56;
  const Ticks all_bits =
      std::accumulate(run.durations.begin(), run.durations.end(), Ticks{0}, std::bit_or());
  return run.durations.size() == kernels && all_bits < kLongestKernel &&
         (run.waits.empty() || std::ranges::equal(run.waits, run.durations, std::less_equal()));
}

}  // namespace

bool is_valid(const Event& event, const Definitions& defined) {
  if (const auto* run = std::get_if<GraphRun>(&event))
    return is_valid(*run, defined[run->graph].kernels.size());
  if (const auto* counter = std::get_if<Counter>(&event)) return std::isfinite(counter->value);
  if (const auto* frame = std::get_if<StackFrame>(&event))
    return frame->callers_distance > 0 && frame->callers_distance <= frame->number;
  return true;
}

}  // namespace lmprof::trace
