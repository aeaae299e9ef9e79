// Estimates the work of "untouched" steps, whose ops were not timed, from the nearest timed steps
// of the same size.
#include "analysis/totals/timed_steps.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/phases/by_kind.h"

namespace lmprof::analysis {
namespace {

double seen_work_ms(const TimeSplit& split) {
  return split.kernels_ms + split.transfers_ms + split.device_idle_ms + split.unobserved_ms;
}

std::uint32_t size_of(const Phase& phase) {
  return phase.is_evaluation() || !phase.is_auxiliary ? phase.tokens : 0;
}

}  // namespace

// An untouched step counts as the nearest timed one, since attention's work grows from step to
// step.
void TimedSteps::StepsOfSize::add(const Phase& step) {
  total_ms += step.total_ms();
  has_evaluation = has_evaluation || step.is_evaluation();
  if (step.untouched) {
    ++untouched;
    untouched_ms += step.total_ms();
    ++untouched_since_timed;
    return;
  }
  Sample& sample = by_round[step.round];
  ++sample.steps;
  ++sample.timed_steps;
  const TimeSplit split = step.split();
  sample.timed.add(split);
  const double host_ms = std::max(0.0, step.total_ms() - seen_work_ms(split));
  timed_host_ms += host_ms;
  least_host_ms = std::min(least_host_ms, host_ms);
  if (step.round == Phase::kStalled) return;
  const double for_last = last_round ? std::floor(untouched_since_timed / 2) : 0;
  if (last_round) by_round[*last_round].steps += for_last;
  sample.steps += std::exchange(untouched_since_timed, 0) - for_last;
  last_round = step.round;
}

// An untouched step is taken to do the work of a timed one, but only as much as fits into its time
// beside the host's part. If it took longer, the rest goes to the host, so that a stall which no
// timed step had is not blamed on the ops.
Estimate TimedSteps::StepsOfBucket::estimate(const Bucket& bucket, Scales& scales) const {
  Estimate estimate;
  std::map<Stratum, Sample> samples;
  double least_host_ms = 0;
  for (const auto& [tokens, steps] : by_size) {
    estimate.total_ms += steps.total_ms;
    least_host_ms += steps.timed_host_ms;
    for (const auto& [round, sample] : steps.by_round) samples[{bucket, tokens, round}] = sample;
    if (!steps.last_round) {
      (steps.has_evaluation ? estimate.unseen_ms : least_host_ms) += steps.untouched_ms;
      continue;
    }
    least_host_ms += steps.untouched * steps.least_host_ms;
    samples[{bucket, tokens, *steps.last_round}].steps += steps.untouched_since_timed;
  }
  double work_ms = 0;
  for (const auto& [stratum, sample] : samples)
    work_ms += seen_work_ms(sample.timed) * sample.steps / sample.timed_steps;
  const double seen_ms = estimate.total_ms - estimate.unseen_ms;
  const double fitted_ms = std::max(0.0, std::min(work_ms, seen_ms - least_host_ms));
  double host_ms_if_all_timed = 0;
  for (const auto& [stratum, sample] : samples) {
    const double count = sample.steps / sample.timed_steps;
    const Scale by{count, work_ms > 0 ? count * fitted_ms / work_ms : count};
    scales.of_strata[stratum] = by;
    estimate.split.add(sample.timed, by.time);
    host_ms_if_all_timed += count * sample.timed.host_ms;
  }
  estimate.split.host_ms = std::max(0.0, seen_ms - fitted_ms);
  if (estimate.split.host_ms < host_ms_if_all_timed)
    estimate.host_kept = estimate.split.host_ms / host_ms_if_all_timed;
  estimate.split.unobserved_ms += estimate.unseen_ms;
  return estimate;
}

// A phase without a context stays in segment 0 here. It gets its segment only at the end of the
// trace, after its kernels have been filed.
Bucket bucket_of(const Phase& phase, const trace::Definitions& defined) {
  return {phase.context != 0 ? phase.segment : 0, label_of(phase, defined)};
}

Stratum stratum_of(const Phase& phase, Bucket bucket) {
  return {std::move(bucket), size_of(phase), phase.round};
}

void TimedSteps::add(std::span<const Phase* const> phases, const trace::Definitions& defined) {
  ByKind<StepsOfBucket*> known;
  for (const Phase* phase : phases) {
    StepsOfBucket& steps = *known.of(*phase, [&] { return &buckets_[bucket_of(*phase, defined)]; });
    steps.needs_estimate = steps.needs_estimate || phase->untouched || phase->probe_ns > 0;
    steps.by_size[size_of(*phase)].add(*phase);
  }
}

Estimates TimedSteps::estimate(Scales& scales) const {
  Estimates estimates;
  for (const auto& [bucket, steps] : buckets_) {
    if (steps.needs_estimate) estimates[bucket] = steps.estimate(bucket, scales);
  }
  return estimates;
}

std::size_t TimedSteps::size_count() const {
  std::size_t count = 0;
  for (const auto& [bucket, steps] : buckets_) count += steps.by_size.size();
  return count;
}

void fit_split(Phase& phase) {
  if (phase.probe_ns == 0) return;
  const TimeSplit seen = phase.split();
  const double work_ms = seen_work_ms(seen);
  TimeSplit fitted;
  fitted.add(seen, work_ms > phase.total_ms() ? phase.total_ms() / work_ms : 1);
  fitted.host_ms = std::max(0.0, phase.total_ms() - work_ms);
  phase.set_split(fitted);
}

}  // namespace lmprof::analysis
