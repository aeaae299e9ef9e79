// A variant is one combination of a tuning plan's parameter values, with what was measured of it.
#pragma once

#include "experiment/harness/provenance.h"
#include "experiment/tune/builds.h"

namespace lmprof::tune {

enum class Outcome { kDropped, kFinalist, kBest, kRejected, kFailed };

struct Variant {
  Setting setting;
  Outcome outcome = Outcome::kDropped;
  std::string reason;                    // why it was rejected, or failed
  std::optional<harness::RunFiles> log;  // the files of the run or build that failed
  std::optional<Build> build;
  std::optional<double> quality;
  std::optional<double> quality_error;
  std::optional<double> memory_bytes;
  harness::Provenance provenance;  // of its last timed run
  std::vector<double> first_workload_costs;

  std::size_t runs = 0;
  std::optional<double> cost;  // the median of the plan's objective
  std::optional<double> score;
  bool is_on_front = false;

  bool has_failed() const { return outcome == Outcome::kFailed; }
  bool is_eligible() const { return !has_failed() && outcome != Outcome::kRejected; }
};

// The baseline is the first.
using Variants = std::vector<Variant>;

}  // namespace lmprof::tune
