// Runs a program in the background, where Ctrl-C at the terminal doesn't reach it.
//
// Its standard input is a lifeline: a pipe that carries nothing, and that closes when the job is to
// stop or when lmprof has died. ssh and adb pass that closing on to a device.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "posix/descriptor.h"

namespace lmprof::targets {

class Job {
 public:
  enum class Kind {
    kHeedsLifeline,           // stops by itself when the lifeline closes
    kHeedsLifelineAndMayAsk,  // may ask for a password, so it stays in the terminal's foreground
    kAnyProgram,              // ignores the lifeline, so a shell kills it and its children
  };

  // The program's output and errors go to two files, which may be the same. Throws
  // std::runtime_error.
  Job(std::vector<std::string> words, Kind kind, const std::filesystem::path& output,
      const std::filesystem::path& errors);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { stop(); }

  // Waits `seconds` at most. Gives the exit code, or 128 plus a signal, or no value if the program
  // still runs. Throws Interrupted.
  std::optional<int> wait(double seconds);
  // Closes the lifeline and waits. Kills the program if it neither ends nor writes any output for
  // 30 seconds. Gives the exit code.
  int stop() noexcept;

 private:
  bool has_ended_within(double seconds, bool is_interruptible);

  std::filesystem::path output_;
  pid_t pid_ = 0;
  posix::Descriptor lifeline_;
  std::optional<int> exit_code_;
};

}  // namespace lmprof::targets
