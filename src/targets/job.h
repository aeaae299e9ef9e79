// A program in the background, which Ctrl-C at the terminal doesn't reach.
//
// Its standard input is a lifeline: a pipe that carries nothing, and that closes when the job is to
// stop or when lmprof has gone, however that came about. ssh and adb pass that on to a device.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lmprof::targets {

class Job {
 public:
  enum class Kind {
    kHeedsLifeline,
    kHeedsLifelineAndMayAsk,  // for a password, so it stays in the terminal's foreground
    kAnyProgram,              // is killed with its children when the lifeline closes
  };

  // Its output and errors go to files, which may be one. Throws std::runtime_error.
  Job(std::vector<std::string> words, Kind kind, const std::filesystem::path& output,
      const std::filesystem::path& errors);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { stop(); }

  // The exit code, or 128 plus a signal, or nothing if it still runs. Throws Interrupted.
  std::optional<int> wait(double seconds);
  // Closes the lifeline, and kills the program if it then neither ends nor writes for long.
  int stop() noexcept;

 private:
  bool has_ended_within(double seconds, bool is_interruptible);

  std::filesystem::path output_;
  pid_t pid_ = 0;
  int lifeline_ = -1;
  std::optional<int> exit_code_;
};

}  // namespace lmprof::targets
