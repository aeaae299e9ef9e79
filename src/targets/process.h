// Runs a program on this machine until it ends, and collects or passes on its output. The program
// inherits the calling thread's blocked signals.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lmprof::targets {

struct Streams {
  std::filesystem::path input = "/dev/null";  // empty to inherit lmprof's standard input
  // Each is called with the pieces of that stream. If it is not set, the program inherits lmprof's
  // stream.
  std::function<void(std::string_view)> output{};
  std::function<void(std::string_view)> errors{};
  // Runs in the child process, just before the program.
  std::function<void()> before_exec{};
  // Once it is true, the program is killed. It needs `output` or `errors` to be set.
  const std::atomic<bool>* is_unwanted = nullptr;
};

inline constexpr int kNotFound = 127;

// Gives the program's exit code, or 128 plus a signal, or kNotFound if it could not be started.
int run_program(const std::vector<std::string>& words, const Streams& streams);

struct Finished {
  int exit_code = 0;
  std::string output;
  std::string errors;

  // What the program wrote to its standard error, joined into one line for a message.
  std::string error_line() const;
  // The output's lines of the form "lmprof-KEY=VALUE". A login script may have printed others.
  std::map<std::string, std::string> facts() const;
};
Finished run_quietly(const std::vector<std::string>& words,
                     const std::filesystem::path& input = "/dev/null");

}  // namespace lmprof::targets
