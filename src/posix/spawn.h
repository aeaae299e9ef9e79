// Starts programs. lmprof and its recorder start all of theirs through this file.
#pragma once

#include <spawn.h>
#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace lmprof::posix {

// Starts one program with posix_spawn. Set up its standard streams first, then call `start`.
class Spawner {
 public:
  Spawner();
  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;
  ~Spawner();

  // `stream` is the program's STDIN_FILENO, STDOUT_FILENO or STDERR_FILENO.
  void connect(int stream, int descriptor);
  // A file that this creates is private to the user.
  void open(int stream, const std::filesystem::path& path, int flags);
  posix_spawnattr_t& attributes() { return attributes_; }

  // Looks for the program on PATH. Gives 0, or else errno.
  int start(std::vector<std::string> words, pid_t& pid);

 private:
  // Without pipe2, which macOS lacks, another thread's program could inherit a pipe that is made
  // for this one.
  std::lock_guard<std::mutex> one_at_a_time_;
  posix_spawn_file_actions_t files_{};
  posix_spawnattr_t attributes_{};
};

// For a program that needs more set-up than posix_spawn offers. Forks, and calls `exec` in the
// child with the words. That must end in one of the exec functions. Gives 0 once the program runs,
// or else errno. `pid` is then -1 if it was the fork that failed.
int fork_and_exec(std::vector<std::string> words, const std::function<void(char* const*)>& exec,
                  pid_t& pid);

// From a status of `wait`: the exit code, or 128 plus a signal.
int exit_code_of(int status);

}  // namespace lmprof::posix
