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
};

// What every segment's checks need to know of the whole run. It is worked out once, or a sweep's
// time would be quadratic in its segments.
struct WholeRun {
  explicit WholeRun(const Summary& summary);

  std::vector<SensorTotal> online_cpus;
  double major_faults = 0;
  double top_cpu_mhz = 0;                                // that the first cluster was seen at
  mutable std::map<double, Roofline> blas_by_threshold;  // filled in by batch_cliff
};

// The part of a run that one segment's checks go through.
struct OwnRows {
  // Where another segment evaluated between two of its evaluations, one of those is among them.
  std::vector<const Phase*> phases;
  std::vector<const BatchRow*> batches;
  std::int64_t requests = 0;
};

// Returns the findings, costliest first. One that says that nothing is wrong comes last.
std::vector<Finding> find_all(const Run& run);

}  // namespace lmprof::analysis::findings
