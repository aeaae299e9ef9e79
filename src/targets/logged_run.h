// Times a program whose output goes to a file. A pipe would wake this process for every token, on a
// core that the engine wants.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace lmprof::targets {

struct LoggedRun {
  int exit_code = 0;
  double ms = 0;
  std::string log;

  std::string last_lines() const;
};

// Ctrl-C came during a run. It is thrown once the program has ended, so that all is cleaned up.
struct Interrupted : std::runtime_error {
  Interrupted() : std::runtime_error("interrupted.") {}
};

LoggedRun run_logged(const std::vector<std::string>& command, const std::filesystem::path& log);

}  // namespace lmprof::targets
