// Finding: much of the time goes to malloc and free. It takes `record --allocations` to see that.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {
namespace {

std::vector<SensorTotal> sensors_of_selection(const Evidence& run) {
  if (!run.is_a_part) return run.summary.sensors;
  return run.phases.empty() ? run.sensors.over({run.wall_time.time}) : run.totals.sensors;
}

}  // namespace

Result allocator_bound(const Evidence& run) {
  using namespace trace::quantities;
  if (run.sensors.all_of(kAllocatorTime).empty()) return std::nullopt;
  const bool has_tokens = run.phase(kPrefill).count + run.phase(kDecode).count > 0;
  std::map<std::string, double> ms_by_thread;
  std::map<std::string_view, double> sums;
  const std::vector<SensorTotal> sensors =
      has_tokens ? run.totals.sensors : sensors_of_selection(run);
  for (const SensorTotal& sensor : sensors) {
    if (has_tokens && sensor.phase != kPrefill && sensor.phase != kDecode &&
        sensor.phase != kSampling)
      continue;
    sums[sensor.quantity] += sensor.min.value_or(0);
    if (sensor.quantity == kAllocatorTime.name)
      ms_by_thread[sensor.subject] += sensor.min.value_or(0);
  }
  double cost_ms = 0;
  for (const auto& [thread, ms] : ms_by_thread) cost_ms = std::max(cost_ms, ms);
  if (!run.is_significant(cost_ms)) return std::nullopt;
  return Finding{
      .title = "Time in the allocator",
      .message = fmt::format("One thread spent {:.0f} ms in the allocator. There were {:.0f} "
                             "allocations of {:.0f} MiB, and {:.0f} minor faults.",
                             cost_ms, sums[kAllocations.name],
                             sums[kAllocatedBytes.name] / (1 << 20), sums[kMinorFaults.name]),
      .remedy = {kOtherAllocator},
      .cost_ms = cost_ms,
      .bound = kAtMost,
      .evidence = {{"allocator_ms", cost_ms},
                   {"allocations", sums[kAllocations.name]},
                   {"minor_faults", sums[kMinorFaults.name]}}};
}

}  // namespace lmprof::analysis::findings
