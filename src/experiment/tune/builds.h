// Runs a plan's build command on this machine, once for each set of inputs.
#pragma once

#include "experiment/harness/journal.h"
#include "experiment/tune/plan.h"

namespace lmprof::tune {

struct Build {
  std::filesystem::path folder;
  std::string id;  // changes with the command and with its inputs
  harness::Command command;
  harness::RunFiles files;
  std::string failure;
};

// Builds are kept under `cache`. A failure is recorded in the journal, so the same build is tried
// again only with a new journal.
Build build_once(const BuildStep& step, const Values& values, const std::filesystem::path& cache,
                 harness::Journal& journal, harness::Progress& progress);

}  // namespace lmprof::tune
