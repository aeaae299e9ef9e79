// Adds up phases by name. A mixed batch, or a draft model's, is shared out between prefill and
// decode by its tokens.
#pragma once

#include <map>
#include <span>

#include "analysis/phases/phase_log.h"
#include "analysis/totals/timed_steps.h"

namespace lmprof::analysis {

// Keyed by NamedTotal::name.
using NamedTotals = std::map<std::string, NamedTotal>;

void add_total(NamedTotal& sum, const NamedTotal& more, double share = 1);
void add_named(NamedTotals& totals, const NamedTotal& more, double share = 1);
std::vector<NamedTotal> longest_first(const NamedTotals& totals);

// How the time of each kind of phase breaks down: into named steps such as one sampler, into the
// reasons why time went unobserved, and into the parts that are estimated from the timed steps.
struct PhaseBreakdowns {
  std::map<Bucket, NamedTotals> steps;
  std::map<Bucket, NamedTotals> unobserved;
  Estimates estimates;
};

// Adds to `phases`, `by_kernel_phase` and `drafts`, from the phases that the filter selects.
void add_up_phases(std::span<const Phase* const> phases, const PhaseBreakdowns& breakdowns,
                   const Filter& filter, const trace::Definitions& defined, Totals& totals);

// Whether the phase, or a share of it, goes by the name that the filter asks for.
bool matches_name(const Phase& phase, const Filter& filter, const trace::Definitions& defined);

}  // namespace lmprof::analysis
