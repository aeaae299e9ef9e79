// Whether the new runs are faster or slower than the base's, and why.
#pragma once

#include "experiment/diff/parts.h"
#include "stats/shift.h"

namespace lmprof::diff {

struct Question {
  std::optional<std::string> metric;  // if unset: inference, else kernel time, else run time
  double tolerance_percent = 2;       // a change within this counts as "same"
  std::optional<double> fail_above_percent;
};

std::vector<std::string> metric_names();

struct Change {
  std::string metric;
  std::string title;
  std::string unit;
  bool is_time = true;
  double base = 0;
  double now = 0;
  stats::Shift percent;
  stats::Verdict verdict = stats::Verdict::kInconclusive;
  // Set for --fail-above with one run a side: the range in which the change may lie, judged by the
  // scatter and disturbance within those runs.
  std::optional<stats::Shift::Bounds> plausible;
};

// The result of --fail-above.
enum class Gate { kNone, kPassed, kFailed, kUndecided };

struct Cause {
  Piece piece;
  double base_ms = 0;
  stats::Shift ms;
  std::optional<double> percent_of_change;
};

struct Difference {
  std::string what;
  std::string base;
  std::string now;
};

struct Comparison {
  std::size_t base_runs = 0;
  std::size_t new_runs = 0;
  std::size_t disturbed_runs = 0;
  bool is_interleaved = false;
  harness::Provenance base;  // of the last run of each side
  harness::Provenance now;
  Question question;
  Change headline;
  std::vector<Change> changes;
  std::vector<Cause> causes;      // by kind, and then the largest first
  std::vector<PartChange> parts;  // decode's, then prefill's
  std::vector<Difference> differences;
  std::vector<std::string> notes;

  // Then ops, layers and functions have other names on each side, and only the parts line up.
  bool is_between_engines() const;
  Gate gate() const;
};

// The samples are in the order in which they ran. Both functions throw std::runtime_error if the
// runs have no metric in common to compare.
Change headline_of(const std::vector<Sample>& samples, const Question& question,
                   stats::Looks looks);
Comparison compare(const std::vector<Sample>& samples, const Question& question,
                   stats::Looks looks);

}  // namespace lmprof::diff
