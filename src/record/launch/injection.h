// Sets the environment variables that load the probe, the GPU collectors and the Python hooks into
// the command and all that it starts.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abi/session.h"
#include "record/launch/probe_folder.h"
#include "record/session/shared_session.h"

namespace lmprof::record {

class Injection {
 public:
  // `libraries` is the folder of the probe. `other_libraries` is that of the build for the other C
  // library (musl or glibc), or empty. Throws Failure if `libraries` holds no probe, or if `emit`
  // has no tool to go to. This object must outlive the command.
  Injection(const std::filesystem::path& libraries, const std::filesystem::path& other_libraries,
            const SharedSession& session, abi::Level level, abi::Emit emit);

  // A note for each marker API that is not recorded, because the user has pointed it at another
  // tool.
  const std::vector<std::string>& conflicts() const { return conflicts_; }

  // Makes this process the command. If that fails, it returns, and errno says why.
  void exec(char* const* words) const;
  // Leaves any temporary copy of the libraries in place, for processes that outlive the recording.
  void keep_libraries();

 private:
  void set_variables() const;

  ProbeFolder folder_;
  std::optional<ProbeFolder> other_folder_;
  const SharedSession* session_;
  abi::Level level_;
  std::vector<std::string> conflicts_;
};

}  // namespace lmprof::record
