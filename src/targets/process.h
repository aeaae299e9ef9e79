// Runs a program on this machine. It inherits the calling thread's blocked signals.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace lmprof::targets {

struct Streams {
  std::filesystem::path input = "/dev/null";  // empty for this program's own
  // Without one, the stream is this program's own.
  std::function<void(std::string_view)> output{};
  std::function<void(std::string_view)> errors{};
};

inline constexpr int kNotFound = 127;

// Gives its exit code, or 128 plus a signal, or kNotFound.
int run_program(const std::vector<std::string>& words, const Streams& streams);

struct Finished {
  int exit_code = 0;
  std::string output;
  std::string errors;

  // The errors on one line.
  std::string complaint() const;
};
Finished run_quietly(const std::vector<std::string>& words,
                     const std::filesystem::path& input = "/dev/null");

}  // namespace lmprof::targets
