// The environment that gets the probe, the GPU collectors and the Python hooks into
// the command's processes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "abi/session.h"
#include "record/file_descriptor.h"

namespace lmprof::record {

class Injection {
 public:
  // Throws Failure if `libraries` holds no probe, or there is no tool to emit to. Must outlive the
  // command.
  Injection(const std::filesystem::path& libraries, std::string session_locator, abi::Level level,
            abi::Emit emit);

  // What goes unrecorded because the user has given it to another tool.
  const std::vector<std::string>& conflicts() const { return conflicts_; }

  // Changes this process's environment.
  void apply() const;

 private:
  FileDescriptor folder_;
  std::string path_;
  std::string session_locator_;
  abi::Level level_;
  std::vector<std::string> conflicts_;
};

}  // namespace lmprof::record
