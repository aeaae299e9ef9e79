// Runs a system tool and collects its output, for a reading that no file shows. Android's dumpsys
// is one.
#pragma once

#include <sys/types.h>

#include "posix/descriptor.h"
#include "sensors/files.h"

namespace lmprof::sensors {

class HelperProgram {
 public:
  // `input` must be short enough for a pipe. Throws Unreadable.
  HelperProgram(const Path& program, std::vector<std::string> arguments,
                const std::string& input = "");
  HelperProgram(const HelperProgram&) = delete;
  HelperProgram& operator=(const HelperProgram&) = delete;
  ~HelperProgram();

  void ask_to_stop() const;
  // Gives all of the program's standard output. Blocks until the program has closed it.
  std::string output() const;
  // Gives what the program has written since the last call, and does not wait.
  std::string new_output() const;

 private:
  pid_t pid_ = -1;
  posix::Descriptor output_;
};

}  // namespace lmprof::sensors
