// At --level auto, ops are timed on only some steps. The others are "untouched". This estimates the
// work of all steps from the timed ones, and gives the factors by which the timed kernels are
// scaled up.
#pragma once

#include <map>
#include <span>

#include "analysis/phases/phase_log.h"
#include "analysis/totals/kernel_totals.h"

namespace lmprof::analysis {

// The estimated time of all steps of a bucket, timed or not.
struct Estimate {
  double total_ms = 0;
  TimeSplit split;
  double unseen_ms = 0;  // in steps of a size that was never timed. It counts as unobserved
  double host_kept = 1;  // the share of the timed steps' host work that was not the cost of timing
};

// Has only the buckets in which steps were left untouched, or timing took part of the time.
using Estimates = std::map<Bucket, Estimate>;

Bucket bucket_of(const Phase& phase, const trace::Definitions& defined);

Stratum stratum_of(const Phase& phase, Bucket bucket);

class TimedSteps {
 public:
  // The phases must be settled, and come in order.
  void add(std::span<const Phase* const> phases, const trace::Definitions& defined);
  // Also fills in the `scales` of the strata of those buckets.
  Estimates estimate(Scales& scales) const;
  // The number of batch sizes, over all buckets. Memory use grows with it.
  std::size_t size_count() const;

 private:
  // The timed steps of one stratum.
  struct Sample {
    double timed_steps = 0;
    double steps = 0;  // that they stand for, including themselves
    TimeSplit timed;
  };
  // The steps of one bucket that have the same number of tokens.
  struct StepsOfSize {
    double total_ms = 0;
    bool has_evaluation = false;
    double timed_host_ms = 0;
    double least_host_ms = kNever;  // of one timed step
    double untouched = 0;
    double untouched_ms = 0;
    double untouched_since_timed = 0;
    std::map<std::uint8_t, Sample> by_round;
    std::optional<std::uint8_t> last_round;  // of the last timed step that stands for others

    void add(const Phase& step);
  };
  struct StepsOfBucket {
    bool needs_estimate = false;
    std::map<std::uint32_t, StepsOfSize> by_size;

    Estimate estimate(const Bucket& bucket, Scales& scales) const;
  };

  std::map<Bucket, StepsOfBucket> buckets_;
};

// Makes the parts of a timed step add up to its time without the probe's cost.
void fit_split(Phase& phase);

}  // namespace lmprof::analysis
