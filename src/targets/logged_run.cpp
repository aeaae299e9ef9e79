// Runs and times a program with its output redirected to a log file, and reads that log back.
#include "targets/logged_run.h"

#include <chrono>
#include <fstream>
#include <sstream>

#include "targets/interrupts.h"
#include "targets/process.h"

namespace lmprof::targets {

std::string last_lines(const std::filesystem::path& log) {
  constexpr int kLines = 5;
  constexpr std::streamoff kMaxBytes = 1000;
  std::ifstream file(log, std::ios::binary | std::ios::ate);
  file.seekg(std::max<std::streamoff>(0, file.tellg() - kMaxBytes));
  std::string text(std::istreambuf_iterator<char>(file), {});
  text.erase(text.find_last_not_of("\r\n") + 1);
  std::size_t begin = text.size();
  for (int line = 0; line < kLines && begin > 0 && begin != std::string::npos; ++line)
    begin = text.rfind('\n', begin - 1);
  return text.substr(begin == std::string::npos ? 0 : std::min(begin + 1, text.size()));
}

LoggedRun run_logged(const std::vector<std::string>& command, const std::filesystem::path& log) {
  note_interrupts();
  throw_if_interrupted();
  std::vector<std::string> words = {"sh", "-c", R"(log=$1; shift; exec "$@" > "$log" 2>&1)",
                                    "lmprof", log};
  words.insert(words.end(), command.begin(), command.end());
  const auto begin = std::chrono::steady_clock::now();
  LoggedRun run{run_program(words, {})};
  run.ms =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - begin).count();
  throw_if_interrupted();
  std::ostringstream text;
  text << std::ifstream(log, std::ios::binary).rdbuf();
  run.log = std::move(text).str();
  return run;
}

}  // namespace lmprof::targets
