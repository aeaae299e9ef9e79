// A system tool that measures what no file shows, such as Android's dumpsys.
#pragma once

#include <sys/types.h>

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
  // All of its standard output, once it has ended.
  std::string output() const;

 private:
  pid_t pid_ = -1;
  int output_ = -1;
};

}  // namespace lmprof::sensors
