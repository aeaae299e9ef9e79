// The three parts of a validation. Each adds what it finds.
#pragma once

#include "engines/all.h"
#include "experiment/validate/figures.h"
#include "experiment/validate/runner.h"

namespace lmprof::validate {

inline std::string engines_that_switch() {
  return engines::names_of_those([](const auto& engine) { return engine.can_switch_hooks; }, "or");
}

// Bare and recorded runs in turn: phases against the engine's counters, and the overhead with all
// that pairing can't show. `slack_ms` is how far a counter's edges may lie from a call's.
void compare_whole_runs(Runner& runner, Budget budget, double slack_ms, Validation& validation);

// The overhead on a token.
void pair_tokens(Runner& runner, Budget budget, Validation& validation);

// The top kernels of an earlier recording, against the time that duplicates add.
void duplicate_kernels(Runner& runner, const analysis::Summary& recording, double seconds,
                       Validation& validation);

}  // namespace lmprof::validate
