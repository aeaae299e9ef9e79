#include "targets/logged_run.h"

#include <chrono>
#include <csignal>
#include <fstream>
#include <sstream>

#include "targets/process.h"

namespace lmprof::targets {
namespace {

volatile std::sig_atomic_t was_interrupted = 0;

}  // namespace

std::string LoggedRun::last_lines() const {
  constexpr int kLines = 5;
  constexpr std::size_t kMostBytes = 1000;
  const std::string text = log.substr(0, log.find_last_not_of("\r\n") + 1);
  std::size_t begin = text.size();
  for (int line = 0; line < kLines && begin > 0 && begin != std::string::npos; ++line)
    begin = text.rfind('\n', begin - 1);
  return text.substr(std::max(begin == std::string::npos ? 0 : std::min(begin + 1, text.size()),
                              text.size() - std::min(text.size(), kMostBytes)));
}

LoggedRun run_logged(const std::vector<std::string>& command, const std::filesystem::path& log) {
  // It stays, so that a Ctrl-C between two runs is not lost.
  if (std::signal(SIGINT, [](int) { was_interrupted = 1; }) == SIG_IGN)
    std::signal(SIGINT, SIG_IGN);
  if (was_interrupted != 0) throw Interrupted();
  std::vector<std::string> words = {"sh", "-c", R"(log=$1; shift; exec "$@" > "$log" 2>&1)",
                                    "lmprof", log};
  words.insert(words.end(), command.begin(), command.end());
  const auto begin = std::chrono::steady_clock::now();
  LoggedRun run{run_program(words, {})};
  run.ms =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - begin).count();
  if (was_interrupted != 0) throw Interrupted();
  std::ostringstream text;
  text << std::ifstream(log, std::ios::binary).rdbuf();
  run.log = std::move(text).str();
  return run;
}

}  // namespace lmprof::targets
