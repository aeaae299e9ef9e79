// The environment that gets the probe, the GPU collectors and the Python hooks into
// the command's processes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abi/session.h"
#include "record/probe_folder.h"
#include "record/shared_session.h"

namespace lmprof::record {

class Injection {
 public:
  // `other_libraries` is the build for the other of glibc and musl, or empty. Throws Failure if
  // `libraries` holds no probe, or there is no tool to emit to. Must outlive the command.
  Injection(const std::filesystem::path& libraries, const std::filesystem::path& other_libraries,
            const SharedSession& session, abi::Level level, abi::Emit emit);

  // What goes unrecorded because the user has given it to another tool.
  const std::vector<std::string>& conflicts() const { return conflicts_; }

  // Makes this process the command. If that fails, it returns, and errno says why.
  void exec(char* const* words) const;
  // For processes that outlive the recording.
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
