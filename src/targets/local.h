// Records a command on this machine, by running the recorder.
#pragma once

#include "targets/request.h"

namespace lmprof::targets {

// `argv0` is this program's argv[0]. Both throw std::runtime_error if the recorder can't be run.
std::filesystem::path own_recorder(const std::string& argv0);
RecordOutcome record_locally(const RecordRequest& request, const std::string& argv0,
                             const RecordHooks& hooks = {});

}  // namespace lmprof::targets
