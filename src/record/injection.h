// The environment that gets the probe, and the GPU collectors, into the command's processes.
#pragma once

#include <filesystem>
#include <string>

#include "abi/session.h"
#include "record/file_descriptor.h"

namespace lmprof::record {

class Injection {
 public:
  // Throws Failure if `libraries` holds no probe. Must outlive the command.
  Injection(const std::filesystem::path& libraries, std::string session_locator, abi::Level level);

  // Changes this process's environment.
  void apply() const;

 private:
  FileDescriptor folder_;
  std::string path_;
  std::string session_locator_;
  abi::Level level_;
};

}  // namespace lmprof::record
