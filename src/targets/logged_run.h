// Runs and times a program, with its output in a file. A pipe would wake lmprof for every token, on
// a core that the engine wants.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lmprof::targets {

struct LoggedRun {
  int exit_code = 0;
  double ms = 0;
  std::string log;
};

// The end of a program's output, for a message.
std::string last_lines(const std::filesystem::path& log);

// Throws Interrupted once the program has ended, if Ctrl-C came.
LoggedRun run_logged(const std::vector<std::string>& command, const std::filesystem::path& log);

}  // namespace lmprof::targets
