// Finds the peak memory of weights, KV cache and compute buffers, by replaying their changes in
// size.
#include "analysis/sensors/memory.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lmprof::analysis {
namespace {

using LastSeen = std::map<std::int32_t, double>;  // in nanoseconds, by process

LastSeen last_seen(const SensorTotals& sensors, const Phases& phases,
                   const trace::Definitions& defined) {
  LastSeen last;
  const auto see = [&](std::int32_t pid, double ns) { last[pid] = std::max(last[pid], ns); };
  for (const Phase& phase : phases) see(defined[phase.track].pid, phase.time.end);
  for (const trace::Quantity& quantity : trace::quantities::kAll) {
    for (const SensorSeries* sensor : sensors.all_of(quantity))
      see(sensor->pid, sensor->series.extent().end);
  }
  return last;
}

// The peak of the sum of `sizes`. A process may end without freeing its buffers, so they count only
// until it was last seen.
std::optional<double> max_at_once(const std::vector<const SensorSeries*>& sizes,
                                  const LastSeen& last) {
  if (sizes.empty()) return std::nullopt;
  struct Change {
    double ns;
    double bytes;
  };
  std::vector<Change> changes;
  for (const SensorSeries* size : sizes) {
    double held = 0;
    size->series.for_each_sample([&](double ns, double bytes) {
      changes.push_back({ns, bytes - std::exchange(held, bytes)});
    });
    // Free it just after that moment, at which another of the process's buffers may still grow.
    changes.push_back({std::nextafter(last.at(size->pid), kNever), -held});
  }
  std::ranges::stable_sort(changes, {}, &Change::ns);
  double alive = 0;
  double most = 0;
  for (const Change& change : changes) most = std::max(most, alive += change.bytes);
  return most;
}

}  // namespace

Memory memory_of(const SensorTotals& sensors, const Phases& phases,
                 const trace::Definitions& defined) {
  namespace quantities = trace::quantities;
  const LastSeen last = last_seen(sensors, phases, defined);
  Memory memory{.weights_bytes = max_at_once(sensors.all_of(quantities::kWeights), last),
                .kv_cache_bytes = max_at_once(sensors.all_of(quantities::kKvCache), last),
                .compute_bytes = max_at_once(sensors.all_of(quantities::kComputeBuffers), last)};
  // The kernel's own peak is not recorded for a process that was already running.
  auto peaks = sensors.all_of(quantities::kPeakMemory);
  if (peaks.empty()) peaks = sensors.all_of(quantities::kResidentMemory);
  for (const SensorSeries* peak : peaks) {
    const double bytes = peak->series.bounds(peak->series.extent()).high;
    memory.peak_bytes = std::max(memory.peak_bytes.value_or(0), bytes);
  }
  return memory;
}

}  // namespace lmprof::analysis
