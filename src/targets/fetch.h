// Brings a run's trace from a device to this machine, and tells the user what has cut the run
// short.
#pragma once

#include "targets/device_run.h"
#include "targets/request.h"

namespace lmprof::targets {

// What the user typed, for messages.
struct FetchRequest {
  std::string url;
  std::filesystem::path trace;
  std::string argv0;
};

// Throws std::runtime_error unless a trace can be written to that path.
void check_output(const std::filesystem::path& trace);

// The end of a message: the command that fetches the run, on a line of its own. With an empty
// `request.trace`, that command chooses the file.
std::string how_to_fetch(const DeviceRun& run, const FetchRequest& request);

// Copies the trace if the run has ended, and removes the run from the device if the copy is whole.
// Otherwise it prints why the run stays there, and how to fetch it.
RecordOutcome fetch_trace(const DeviceRun& run, const FetchRequest& request);

}  // namespace lmprof::targets
