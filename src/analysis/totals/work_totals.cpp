// Scales each total by the factor of the kind of time that it is part of, so that the estimates add
// up as the timed steps did.
#include "analysis/totals/work_totals.h"

#include <algorithm>

namespace lmprof::analysis {
namespace {

// The cost of timing ops lies between them, so a step's host work shrinks as all host work does.
void add_scaled_steps(WorkTotals& totals, const Scales& scales) {
  const Estimates& estimates = totals.breakdowns.estimates;
  for (const auto& [stratum, steps] : totals.seen_steps) {
    const Scale by = scales[stratum];
    const auto estimate = estimates.find(stratum.bucket);
    const double by_host =
        by.count * (estimate != estimates.end() ? estimate->second.host_kept : 1);
    for (const auto& [name, seen] : steps) {
      const auto host = totals.host_ms_of_steps.find({stratum, name});
      const double host_ms =
          host != totals.host_ms_of_steps.end() ? std::min(host->second, seen.total_ms) : 0;
      NamedTotal scaled = by.of(seen);
      scaled.total_ms += host_ms * (by_host - by.time);
      add_named(totals.breakdowns.steps[stratum.bucket], scaled);
    }
  }
}

void add_scaled_unobserved(WorkTotals& totals, const Scales& scales) {
  std::map<Bucket, NamedTotals>& unobserved = totals.breakdowns.unobserved;
  for (const auto& [stratum, reasons] : totals.seen_unobserved) {
    for (const auto& [reason, seen] : reasons)
      add_named(unobserved[stratum.bucket], scales[stratum].of(seen));
  }
  for (const auto& [bucket, estimate] : totals.breakdowns.estimates) {
    if (estimate.unseen_ms <= 0) continue;
    add_named(unobserved[bucket],
              {"ops were timed on none of these steps, as they are on all at --level kernel", 1,
               estimate.unseen_ms});
  }
}

}  // namespace

KernelTotals::Sums WorkTotals::scale_up(std::span<const Phase* const> phases,
                                        const trace::Definitions& defined) {
  TimedSteps steps;
  steps.add(phases, defined);
  Scales scales;
  breakdowns.estimates = steps.estimate(scales);
  devices.scale(scales);
  add_scaled_steps(*this, scales);
  add_scaled_unobserved(*this, scales);
  KernelTotals::Sums sums = kernels.finish(scales);
  for (const auto& [key, sum] : sums) {
    const trace::StringId step = defined[key.second].step;
    if (step != trace::StringId{})
      add_named(breakdowns.steps[key.first], {defined[step], sum.count, sum.total_ms});
  }
  return sums;
}

}  // namespace lmprof::analysis
