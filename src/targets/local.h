// Records a command on this machine, by running the recorder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lmprof::targets {

struct RecordRequest {
  std::vector<std::string> command;
  std::filesystem::path output;
  std::string level;
};

struct RecordOutcome {
  bool started = false;  // if not, the recorder has said why, and there is no trace
  int exit_code = 0;
};

// `own_name` is this program's argv[0]. Throws std::runtime_error if the recorder can't be run.
RecordOutcome record_locally(const RecordRequest& request, const std::string& own_name);

}  // namespace lmprof::targets
