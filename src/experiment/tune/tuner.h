// Finds the best variant of a plan. Each decision depends only on the runs so far, so a resumed
// search retraces the original from the journal.
#pragma once

#include "experiment/tune/breakdown.h"
#include "experiment/tune/variant.h"

namespace lmprof::tune {

struct Result {
  Plan plan;
  Variants variants;
  std::optional<std::size_t> best;
  bool is_undecided = false;  // there is no best, since disturbed runs leave it open
  std::size_t disturbed_runs = 0;
  std::string command;               // the best variant's command line
  std::optional<stats::Shift> gain;  // in percent of the baseline's cost, on fresh runs
  Breakdowns breakdowns;
  std::vector<Contest> contests;
  std::size_t runs = 0;
  std::size_t exhaustive_runs = 0;
  std::filesystem::path folder;
  std::vector<std::string> notes;
};

Result tune(const Plan& plan, const std::vector<std::string>& targets,
            const harness::StateOptions& state, const std::string& argv0);

}  // namespace lmprof::tune
