// Scales what was seen in the steps whose ops were timed up to all steps of their phase.
#pragma once

#include <map>
#include <span>

#include "analysis/phases/phase_log.h"
#include "analysis/totals/kernel_totals.h"

namespace lmprof::analysis {

struct Estimate {
  double total_ms = 0;
  TimeSplit split;       // of all the steps
  double unseen_ms = 0;  // in steps of a size of which none was timed, and so unobserved
};

// Only for the buckets in which steps were left untouched, or timing took part of the time.
using Estimates = std::map<Bucket, Estimate>;

Bucket bucket_of(const Phase& phase, const trace::Definitions& defined);

Stratum stratum_of(const Phase& phase, Bucket bucket);

// Also gives the `scales` for what was seen in those buckets.
Estimates estimate_from_timed_steps(std::span<const Phase* const> phases,
                                    const trace::Definitions& defined, Scales& scales);

// Makes a timed step's parts add up to its time without the probe's.
void fit_split(Phase& phase);

}  // namespace lmprof::analysis
