#include "analysis/totals/timed_steps.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lmprof::analysis {
namespace {

double seen_work_ms(const TimeSplit& split) {
  return split.kernels_ms + split.transfers_ms + split.device_idle_ms + split.unobserved_ms;
}

std::uint32_t size_of(const Phase& phase) {
  return phase.is_evaluation() || !phase.is_help ? phase.tokens : 0;
}

double host_ms_of(const Phase& timed) {
  return std::max(0.0, timed.total_ms() - seen_work_ms(timed.split));
}

struct Sample {
  double timed_steps = 0;
  double steps = 0;  // that they stand for, with themselves
  TimeSplit timed;
};
using Samples = std::map<Stratum, Sample>;

// `alike` are of one size, and in order. An untouched step is most like the nearest timed one,
// since attention's work grows from step to step. Gives the least time that the host took in all.
double stand_in_for_untouched(const std::vector<const Phase*>& alike, const Bucket& bucket,
                              Samples& samples) {
  double host_ms = 0;
  double least_host_ms = kNever;
  double all_untouched = 0;
  double untouched = 0;  // since the last timed step
  Sample* last = nullptr;
  for (const Phase* phase : alike) {
    if (phase->untouched) {
      ++untouched;
      ++all_untouched;
      continue;
    }
    Sample& sample = samples[stratum_of(*phase, bucket)];
    ++sample.steps;
    ++sample.timed_steps;
    sample.timed.add(phase->split);
    host_ms += host_ms_of(*phase);
    least_host_ms = std::min(least_host_ms, host_ms_of(*phase));
    if (phase->round == Phase::kStalled && last != nullptr) continue;
    const double for_last = last != nullptr ? std::floor(untouched / 2) : 0;
    if (last != nullptr) last->steps += for_last;
    sample.steps += std::exchange(untouched, 0) - for_last;
    last = &sample;
  }
  if (last != nullptr) last->steps += untouched;
  return host_ms + all_untouched * least_host_ms;
}

using StepsBySize = std::map<std::uint32_t, std::vector<const Phase*>>;

// An untouched step is taken to do the work of a timed one, as far as its time leaves room for that
// beside the host's. So a stall that no timed step had is not blamed on the ops.
Estimate estimate_of(const Bucket& bucket, const StepsBySize& sizes, Scales& scales) {
  Estimate estimate;
  Samples samples;
  double host_ms = 0;
  for (const auto& [tokens, alike] : sizes) {
    double total_ms = 0;
    for (const Phase* phase : alike) total_ms += phase->total_ms();
    estimate.total_ms += total_ms;
    if (!std::ranges::all_of(alike, &Phase::untouched)) {
      host_ms += stand_in_for_untouched(alike, bucket, samples);
    } else {
      (std::ranges::any_of(alike, &Phase::is_evaluation) ? estimate.unseen_ms : host_ms) +=
          total_ms;
    }
  }
  double work_ms = 0;
  for (const auto& [stratum, sample] : samples)
    work_ms += seen_work_ms(sample.timed) * sample.steps / sample.timed_steps;
  const double seen_ms = estimate.total_ms - estimate.unseen_ms;
  const double fitted_ms = std::max(0.0, std::min(work_ms, seen_ms - host_ms));
  for (const auto& [stratum, sample] : samples) {
    const double count = sample.steps / sample.timed_steps;
    const Scale by{count, work_ms > 0 ? count * fitted_ms / work_ms : count};
    scales.of_strata[stratum] = by;
    estimate.split.add(sample.timed, by.time);
  }
  estimate.split.host_ms = std::max(0.0, seen_ms - fitted_ms);
  estimate.split.unobserved_ms += estimate.unseen_ms;
  return estimate;
}

}  // namespace

// Work was filed when its phase ended, before phases without a context got a segment.
Bucket bucket_of(const Phase& phase, const trace::Definitions& defined) {
  return {phase.context != 0 ? phase.segment : 0, label_of(phase, defined)};
}

Stratum stratum_of(const Phase& phase, Bucket bucket) {
  return {std::move(bucket), size_of(phase), phase.round};
}

Estimates estimate_from_timed_steps(std::span<const Phase* const> phases,
                                    const trace::Definitions& defined, Scales& scales) {
  std::map<Bucket, StepsBySize> buckets;
  for (const Phase* phase : phases) {
    if (phase->untouched || phase->probe_ns > 0) buckets.try_emplace(bucket_of(*phase, defined));
  }
  if (buckets.empty()) return {};
  for (const Phase* phase : phases) {
    if (const auto sizes = buckets.find(bucket_of(*phase, defined)); sizes != buckets.end())
      sizes->second[size_of(*phase)].push_back(phase);
  }
  Estimates estimates;
  for (const auto& [bucket, sizes] : buckets)
    estimates[bucket] = estimate_of(bucket, sizes, scales);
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
