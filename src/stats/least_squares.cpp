// Solves weighted least squares with Eigen. The non-negative fit tries every subset of the terms.
#include "stats/least_squares.h"

#include <Eigen/QR>

#include <cmath>

namespace lmprof::stats {
namespace {

using Columns = std::vector<Eigen::Index>;

struct System {
  Eigen::MatrixXd terms;
  Eigen::VectorXd values;

  explicit System(const std::vector<Equation>& equations)
      : terms(equations.size(), equations.front().terms.size()), values(equations.size()) {
    for (Eigen::Index row = 0; row < terms.rows(); ++row) {
      const Equation& equation = equations[row];
      const double scale = std::sqrt(equation.weight);
      for (Eigen::Index column = 0; column < terms.cols(); ++column)
        terms(row, column) = scale * equation.terms[column];
      values(row) = scale * equation.value;
    }
  }
};

Eigen::VectorXd solve(const Eigen::MatrixXd& terms, const Eigen::VectorXd& values) {
  return terms.completeOrthogonalDecomposition().solve(values);
}

// The columns that are not close to a linear combination of the earlier ones.
Columns distinct_columns(const Eigen::MatrixXd& terms) {
  constexpr double kLeastNewPart = 0.1;
  Columns kept;
  for (Eigen::Index column = 0; column < terms.cols(); ++column) {
    const Eigen::VectorXd whole = terms.col(column);
    Eigen::VectorXd rest = whole;
    if (!kept.empty()) {
      const Eigen::MatrixXd earlier = terms(Eigen::all, kept);
      rest -= earlier * solve(earlier, whole);
    }
    if (rest.norm() > kLeastNewPart * whole.norm()) kept.push_back(column);
  }
  return kept;
}

}  // namespace

std::vector<double> least_squares(const std::vector<Equation>& equations) {
  const System system(equations);
  const Eigen::VectorXd factors = solve(system.terms, system.values);
  return {factors.begin(), factors.end()};
}

std::vector<double> fit_costs(const std::vector<Equation>& equations) {
  const System system(equations);
  const Columns candidates = distinct_columns(system.terms);
  std::vector<double> best(system.terms.cols());
  double least_error = system.values.norm();
  for (unsigned subset = 1; subset < 1U << candidates.size(); ++subset) {
    Columns columns;
    for (std::size_t bit = 0; bit < candidates.size(); ++bit) {
      if ((subset >> bit & 1) != 0) columns.push_back(candidates[bit]);
    }
    const Eigen::MatrixXd terms = system.terms(Eigen::all, columns);
    const Eigen::VectorXd factors = solve(terms, system.values);
    const double error = (terms * factors - system.values).norm();
    if (factors.minCoeff() < 0 || error >= least_error) continue;
    least_error = error;
    std::fill(best.begin(), best.end(), 0);
    for (Eigen::Index place = 0; place < factors.size(); ++place)
      best[columns[place]] = factors(place);
  }
  return best;
}

}  // namespace lmprof::stats
