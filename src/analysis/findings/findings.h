// Diagnoses why a run is slow. Each finding is a file here, declared in checks.h and listed in
// findings.cpp. A wrong finding is worse than none, so each asks for evidence of the cause, not
// only of the symptom.
#pragma once

#include "analysis/account/books.h"

namespace lmprof::analysis::findings {

struct Run : Books {
  const KernelTotals& kernels;
  WallTime wall_time;
  bool is_a_part = false;  // a filter has left only some phases, tokens or times
  // For one segment's checks, these and `phases` reach only from its first to its last.
  std::span<const BatchRow> batches = summary.batches;
  std::span<const RequestRow> requests = summary.requests;
};

// Returns the findings, costliest first. One that says that nothing is wrong comes last.
std::vector<Finding> find_all(const Run& run);

}  // namespace lmprof::analysis::findings
