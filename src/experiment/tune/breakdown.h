// Which variant does best in each op and in each layer.
#pragma once

#include "analysis/summary.h"

namespace lmprof::tune {

// Milliseconds a token, in one phase of one variant.
struct Breakdown {
  std::map<std::string, double> ops;
  std::map<std::int32_t, double> layers;
  std::vector<std::string> findings;
};
Breakdown breakdown_of(const analysis::Summary& summary, const std::string& phase, double scale);

using Breakdowns = std::map<std::size_t, Breakdown>;  // by variant

// The variants' times in one op or one layer, and the fastest variant there.
struct Contest {
  std::string op;  // empty if the contest is about a layer
  std::optional<std::int32_t> layer;
  std::map<std::size_t, double> ms;  // by variant; one that has no such op is absent
  std::size_t best = 0;
};

// The longest ops, then the layers. A near tie goes to `winner`.
std::vector<Contest> contests_of(const Breakdowns& breakdowns, std::size_t winner);

}  // namespace lmprof::tune
