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

// Builds stay under `cache`. A failure is kept in the journal, and so tried again only by a new
// one.
Build build_once(const BuildStep& step, const Values& values, const std::filesystem::path& cache,
                 harness::Journal& journal, harness::Progress& progress);

}  // namespace lmprof::tune
