// Records on one or more remote devices at the same time, and copies the traces to this machine.
#pragma once

#include "targets/request.h"

namespace lmprof::targets {

struct RemoteRun {
  std::string url;
  std::string label;  // unique among the runs
  std::filesystem::path trace;
  RecordOutcome outcome;
};

// With several targets, each trace's name gets its device's label, and so does each line of output.
// Throws std::runtime_error if anything is wrong before the commands start. Later failures are
// printed.
std::vector<RemoteRun> record_remotely(const std::vector<std::string>& urls,
                                       const RecordRequest& request, const std::string& argv0);

}  // namespace lmprof::targets
