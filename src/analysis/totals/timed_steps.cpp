#include "analysis/totals/timed_steps.h"

#include <algorithm>

namespace lmprof::analysis {
namespace {

double seen_work_ms(const TimeSplit& split) {
  return split.kernels_ms + split.transfers_ms + split.device_idle_ms + split.unobserved_ms;
}

// The steps of a bucket that have the same number of tokens.
struct StepsOfASize {
  double steps = 0;
  double timed_steps = 0;
  double total_ms = 0;
  bool evaluates = false;
  TimeSplit timed;
  double timed_host_ms = 0;
  double least_host_ms = kNever;

  void add(const Phase& phase) {
    ++steps;
    total_ms += phase.total_ms();
    evaluates |= phase.is_evaluation();
    if (phase.untouched) return;
    ++timed_steps;
    timed.add(phase.split);
    const double host_ms = std::max(0.0, phase.total_ms() - seen_work_ms(phase.split));
    timed_host_ms += host_ms;
    least_host_ms = std::min(least_host_ms, host_ms);
  }
};

// An untouched step is taken to do the work of a timed one, as far as its time leaves room for that
// beside the host's. So a stall that no timed step had is not blamed on the ops.
Estimate estimate_of(const std::map<std::uint32_t, StepsOfASize>& sizes) {
  Estimate estimate;
  TimeSplit timed;
  double work_ms = 0;
  double host_ms = 0;
  double steps = 0;
  double timed_steps = 0;
  for (const auto& [tokens, size] : sizes) {
    estimate.total_ms += size.total_ms;
    if (size.timed_steps == 0) {
      (size.evaluates ? estimate.unseen_ms : host_ms) += size.total_ms;
      continue;
    }
    timed.add(size.timed);
    work_ms += seen_work_ms(size.timed) * size.steps / size.timed_steps;
    host_ms += size.timed_host_ms + (size.steps - size.timed_steps) * size.least_host_ms;
    steps += size.steps;
    timed_steps += size.timed_steps;
  }
  const double seen_ms = estimate.total_ms - estimate.unseen_ms;
  const double fitted_ms = std::max(0.0, std::min(work_ms, seen_ms - host_ms));
  if (work_ms > 0) {
    estimate.scale = {work_ms / seen_work_ms(timed), fitted_ms / seen_work_ms(timed)};
  } else if (timed_steps > 0) {
    estimate.scale = {steps / timed_steps, steps / timed_steps};
  }
  estimate.split.add(timed, estimate.scale.time);
  estimate.split.host_ms = std::max(0.0, seen_ms - fitted_ms);
  estimate.split.unobserved_ms += estimate.unseen_ms;
  return estimate;
}

}  // namespace

// Work was filed when its phase ended, before phases without a context got a segment.
Bucket bucket_of(const Phase& phase, const trace::Definitions& defined) {
  return {phase.context != 0 ? phase.segment : 0, label_of(phase, defined)};
}

Estimates estimate_from_timed_steps(std::span<const Phase* const> phases,
                                    const trace::Definitions& defined) {
  std::map<Bucket, std::map<std::uint32_t, StepsOfASize>> buckets;
  for (const Phase* phase : phases) {
    if (phase->untouched || phase->probe_ns > 0) buckets.try_emplace(bucket_of(*phase, defined));
  }
  if (buckets.empty()) return {};
  for (const Phase* phase : phases) {
    if (const auto sizes = buckets.find(bucket_of(*phase, defined)); sizes != buckets.end())
      sizes->second[phase->is_evaluation() || !phase->is_help ? phase->tokens : 0].add(*phase);
  }
  Estimates estimates;
  for (const auto& [bucket, sizes] : buckets) estimates[bucket] = estimate_of(sizes);
  return estimates;
}

void fit_split(Phase& phase) {
  if (phase.probe_ns == 0) return;
  const double work_ms = seen_work_ms(phase.split);
  TimeSplit fitted;
  fitted.add(phase.split, work_ms > phase.total_ms() ? phase.total_ms() / work_ms : 1);
  fitted.host_ms = std::max(0.0, phase.total_ms() - work_ms);
  phase.split = fitted;
}

}  // namespace lmprof::analysis
