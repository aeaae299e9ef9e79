// The error that ends the recorder before the command runs, and the exit codes that go with it.
// They are the ones that a shell and `env` use.
#pragma once

#include <stdexcept>
#include <string>

namespace lmprof::record {

inline constexpr int kOwnFailure = 125;
inline constexpr int kNotExecutable = 126;
inline constexpr int kNotFound = 127;

// The command could not be started under the recorder. The message is one line for the user.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, int exit_code = kOwnFailure)
      : std::runtime_error(message), exit_code_(exit_code) {}
  int exit_code() const { return exit_code_; }

 private:
  int exit_code_;
};

}  // namespace lmprof::record
