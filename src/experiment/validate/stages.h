// The three parts of a validation. Each adds what it finds.
#pragma once

#include "engines/all.h"
#include "experiment/validate/figures.h"
#include "experiment/validate/runner.h"

namespace lmprof::validate {

inline std::string engines_that_switch() {
  return engines::names_of_those([](const auto& engine) { return engine.can_switch_hooks; }, "or");
}

// Alternates bare and recorded runs. Checks phase times against the engine's own counters, and
// measures the overhead that paired tokens can't show. `slack_ms` is how far a counter's start and
// stop may lie from those of the call.
void compare_whole_runs(Runner& runner, Budget budget, double slack_ms, Validation& validation);

// Measures the overhead on a token, by switching the hooks on and off within a run.
void pair_tokens(Runner& runner, Budget budget, Validation& validation);

// The next two are the part "kernels". They take the top kernels of an earlier recording on one
// back end, "CPU" or "OpenCL".

// Checks that lmprof gives a kernel all of a delay that is planted in it.
void plant_delays(Runner& runner, const analysis::Summary& recording, const std::string& backend,
                  Budget budget, Validation& validation);

// Compares the kernels' times with the time that duplicates add.
void duplicate_kernels(Runner& runner, const analysis::Summary& recording,
                       const std::string& backend, Budget budget, Validation& validation);

}  // namespace lmprof::validate
