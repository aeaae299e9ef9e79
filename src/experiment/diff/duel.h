// Runs two commands in turn, until the answer is clear or the budget is spent.
#pragma once

#include "experiment/diff/comparison.h"
#include "experiment/lab/journal.h"

namespace lmprof::diff {

struct Duel {
  std::string base;  // a command line
  std::string now;
  std::optional<std::string> target;
  std::string level = "auto";
  double budget_s = 120;
  lab::Conditions conditions;
  lab::Keeping keeping;
};

// Throws std::runtime_error if a run fails.
Comparison run_duel(const Duel& duel, const Question& question, const std::string& own_name);

}  // namespace lmprof::diff
