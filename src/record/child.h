// Starts the command with the probe preloaded.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "record/file_descriptor.h"

namespace lmprof::record {

// How signals were set up when the recorder started, which is how the command must find them.
struct InheritedSignals {
  sigset_t mask;
  struct sigaction child_action;
};

class Child {
 public:
  // Returns once the command's program is running. Throws Failure if it could not be.
  Child(const std::vector<std::string>& command, const std::filesystem::path& probe,
        const std::string& session_locator, const InheritedSignals& signals);

  pid_t pid() const { return pid_; }

 private:
  std::string preload_path(const std::filesystem::path& probe);

  FileDescriptor probe_file_;
  pid_t pid_ = -1;
};

}  // namespace lmprof::record
