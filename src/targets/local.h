// Records a command on this machine, by running the recorder.
#pragma once

#include <functional>

#include "targets/request.h"

namespace lmprof::targets {

// Callbacks for a caller that follows the recording while it runs.
struct RecordHooks {
  std::function<void()> before_exec = [] {};      // in the process that becomes the recorder
  std::function<void()> command_started = [] {};  // the trace is now at its path
  std::function<void()> recorder_ended = [] {};
};

// `argv0` is this program's argv[0]. Both throw std::runtime_error if the recorder can't be run.
std::filesystem::path own_recorder(const std::string& argv0);
RecordOutcome record_locally(const RecordRequest& request, const std::string& argv0,
                             const RecordHooks& hooks = {});

}  // namespace lmprof::targets
