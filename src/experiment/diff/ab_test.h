// Runs two commands in turn, until the answer is clear or the budget is spent.
#pragma once

#include "experiment/diff/comparison.h"
#include "experiment/harness/journal.h"

namespace lmprof::diff {

struct AbTest {
  std::string base;  // a command line
  std::string now;
  std::optional<std::string> target;
  std::string level = "auto";
  double budget_s = 120;
  harness::Conditions conditions;
  harness::StateOptions state;
};

// Throws std::runtime_error if a run fails.
Comparison run_ab_test(const AbTest& ab_test, const Question& question, const std::string& argv0);

}  // namespace lmprof::diff
