// Which variants deserve another run. It runs nothing itself.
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

// By variant, the costs of its runs as if all had been on the first testbed. Variants that ran on
// several testbeds show how those differ. Disturbed runs count only for a variant without a calm
// one.
using Costs = std::map<std::size_t, std::vector<double>>;
Costs costs_by_variant(const std::vector<Timing>& timings);

// Those of `rivals` that have no calm run, and without the disturbance might have beaten `leader`.
std::vector<std::size_t> in_doubt(const std::vector<std::size_t>& rivals, std::size_t leader,
                                  const std::vector<Timing>& timings);

// By their medians, the best first.
std::vector<std::size_t> ranked(std::vector<std::size_t> variants, const Costs& costs);

inline constexpr std::size_t kFinalists = 3;

// How many of `running` go on by their rank after that many rounds.
std::size_t places_after(std::size_t rounds, std::size_t running);

// Those of `running` that go on, the best first. `settings` is by variant.
std::vector<std::size_t> survivors(const std::vector<std::size_t>& running, std::size_t rounds,
                                   const Costs& costs, const std::vector<Setting>& settings);

}  // namespace lmprof::tune
