// Which variant does best in each op and in each layer, or between engines, in each part.
#pragma once

#include "experiment/harness/model_parts.h"

namespace lmprof::tune {

// Milliseconds a token, in one phase of one variant.
struct Breakdown {
  std::map<std::string, double> ops;
  std::map<std::int32_t, double> layers;
  harness::PartTimes parts;
  std::string engine;
  std::vector<std::string> findings;
};
Breakdown breakdown_of(const analysis::Summary& summary, const std::string& phase, double scale);

using Breakdowns = std::map<std::size_t, Breakdown>;  // by variant

// The variants' times in one op, layer or part, and the fastest variant there.
struct Contest {
  std::string op;  // empty if the contest is about a layer or a part
  std::optional<std::int32_t> layer;
  std::map<std::size_t, double> ms;  // by variant; one that has no such op is absent
  std::size_t best = 0;
  std::string part{};
  bool has_best = true;  // not if the engines may count the part's time in different rows
};

// The longest ops, then the layers. Engines share no ops, so between them it is the parts. A near
// tie goes to `winner`.
std::vector<Contest> contests_of(const Breakdowns& breakdowns, std::size_t winner);

}  // namespace lmprof::tune
