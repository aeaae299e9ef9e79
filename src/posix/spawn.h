// Starts programs. lmprof and its recorder start all of theirs through this file.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <functional>
#include <string>
#include <vector>

namespace lmprof::posix {

struct SpawnOptions {
  // Descriptors for the program's standard streams. With -1, it shares this process's.
  int input = -1;
  int output = -1;
  int errors = -1;
  // Runs in the child, and must end in one of the exec functions. Set up signals and the process
  // group here. If the parent has threads, this function must not take a lock or allocate.
  std::function<void(char* const* words)> exec = [](char* const* words) {
    execvp(words[0], words);
  };
};

// Gives 0 once the program runs, or else errno. `pid` is then -1 if it was the fork that failed.
// This forks, because posix_spawn can't run code in the child, and Android has it only from 9 on.
int spawn(std::vector<std::string> words, const SpawnOptions& options, pid_t& pid);

// Turns a status from `wait` into the exit code, or 128 plus the signal that killed the process.
int exit_code_of(int status);

}  // namespace lmprof::posix
