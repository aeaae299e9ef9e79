// Records on one or more remote devices at the same time, and copies the traces to this machine.
#pragma once

#include "targets/request.h"
#include "targets/trace_mirror.h"

namespace lmprof::targets {

struct RemoteRun {
  std::string url;
  std::string label;  // unique among the runs
  std::filesystem::path trace;
  RecordOutcome outcome;
};

// For a caller that follows the recording on a single device. The hooks take ssh or adb for the
// recorder, and the mirror's trace for the trace.
struct RemoteWatch {
  MirrorFiles mirror;
  RecordHooks hooks;
};

// With several targets, each trace's name gets its device's label, and so does each line of output.
// Throws std::runtime_error if anything is wrong before the commands start. Later failures are
// printed.
std::vector<RemoteRun> record_remotely(const std::vector<std::string>& urls,
                                       const RecordRequest& request, const std::string& argv0,
                                       const std::optional<RemoteWatch>& watch = std::nullopt);

// Fetches the run of that name, which an earlier recording left on the device. It waits for a
// command that still runs, and stops the recording of an app. The exit code is 0 if there is a
// trace. Throws as record_remotely does.
RemoteRun fetch_left_run(const std::string& url, const std::string& name,
                         const std::filesystem::path& trace, const std::string& argv0);

}  // namespace lmprof::targets
