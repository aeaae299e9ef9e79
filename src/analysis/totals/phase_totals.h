// Adds up phases by name, sharing out the batches that mix several and those of draft models.
#pragma once

#include <map>
#include <span>

#include "analysis/phases/phase_log.h"
#include "analysis/totals/timed_steps.h"

namespace lmprof::analysis {

// By name.
using NamedTotals = std::map<std::string, NamedTotal>;

void add_named(NamedTotals& totals, const NamedTotal& more, double share = 1);
std::vector<NamedTotal> longest_first(const NamedTotals& totals);

// What happened inside phases, apart from kernels.
struct Insides {
  std::map<Bucket, NamedTotals> steps;
  std::map<Bucket, NamedTotals> unobserved;
  Estimates estimates;
};

// Fills in `phases`, `by_kernel_phase` and `drafts`, from the phases that the filter selects.
void add_up_phases(std::span<const Phase* const> phases, const Insides& insides,
                   const Filter& filter, const trace::Definitions& defined, Totals& totals);

// Whether the phase, or a share of it, goes by the name that the filter asks for.
bool matches_name(const Phase& phase, const Filter& filter, const trace::Definitions& defined);

}  // namespace lmprof::analysis
