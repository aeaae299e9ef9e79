// Decides from the timings so far which variants of a tuning plan deserve another run.
#pragma once

#include <map>

#include "experiment/tune/plan.h"

namespace lmprof::tune {

struct Timing {
  std::size_t variant = 0;
  std::size_t testbed = 0;
  double cost = 0;
  double excess = 0;  // the largest share of the cost that a disturbance may have added
};

// Each variant's run costs, scaled as if all had run on the first testbed. The scale comes from
// variants that ran on several testbeds. Disturbed runs count only for a variant that has no
// undisturbed run.
using Costs = std::map<std::size_t, std::vector<double>>;
Costs costs_by_variant(const std::vector<Timing>& timings);

// The rivals whose runs were all disturbed, and that might otherwise have beaten `leader`.
std::vector<std::size_t> in_doubt(const std::vector<std::size_t>& rivals, std::size_t leader,
                                  const std::vector<Timing>& timings);

// Sorts variants by median cost, the best first.
std::vector<std::size_t> ranked(std::vector<std::size_t> variants, const Costs& costs);

inline constexpr std::size_t kFinalists = 3;

// How many of the `running` variants advance on rank alone after that many rounds.
std::size_t places_after(std::size_t rounds, std::size_t running);

// The variants that advance to the next round, the best first. `settings` is indexed by variant.
std::vector<std::size_t> survivors(const std::vector<std::size_t>& running, std::size_t rounds,
                                   const Costs& costs, const std::vector<Setting>& settings);

}  // namespace lmprof::tune
