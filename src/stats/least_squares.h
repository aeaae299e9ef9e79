// Linear fits. Only this file's source includes Eigen.
#pragma once

#include <vector>

namespace lmprof::stats {

struct Equation {
  std::vector<double> terms;
  double value = 0;
  double weight = 1;
};

// Returns the coefficient of each term. If several solutions fit equally well, it is the one with
// the smallest norm. There must be at least one equation.
std::vector<double> least_squares(const std::vector<Equation>& equations);

// The same with no factor below zero, for a handful of terms. A term that the equations can't tell
// from the earlier ones gets zero, so list the likeliest first.
std::vector<double> fit_costs(const std::vector<Equation>& equations);

}  // namespace lmprof::stats
