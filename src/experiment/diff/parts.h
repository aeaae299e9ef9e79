// Lines up the two sides by part of the model, which also works between two engines.
#pragma once

#include "experiment/diff/observations.h"

namespace lmprof::diff {

enum class Winner { kNeither, kBase, kNew };

// In ms a token. A side has no time if it has no such row, as when its engine fuses the part into
// another.
struct PartChange {
  std::string phase;
  std::string part;  // or another row of harness::PartTimes
  std::optional<double> base_ms;
  std::optional<double> new_ms;
  std::optional<stats::Shift> ms;  // if both sides have a time
  Winner winner = Winner::kNeither;
};

// The longest first. Empty unless every run has the phase's ops.
std::vector<PartChange> part_changes(const Samples& samples, const std::string& phase,
                                     double tolerance_percent);

}  // namespace lmprof::diff
