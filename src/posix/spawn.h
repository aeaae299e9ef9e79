// Starts a program, with its standard streams set up.
#pragma once

#include <spawn.h>
#include <sys/types.h>

#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

namespace lmprof::posix {

class Spawner {
 public:
  Spawner();
  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;
  ~Spawner();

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

// As exec takes them. They point into `words`.
std::vector<char*> arguments_of(std::vector<std::string>& words);

// From a status of `wait`: the exit code, or 128 plus a signal.
int exit_code_of(int status);

}  // namespace lmprof::posix
