// Starts the recorder for one run of an experiment, and fetches the trace and log from a device.
#include "experiment/harness/recording.h"

#include <fmt/format.h>

#include <fstream>

#include "targets/logged_run.h"

namespace lmprof::harness {
namespace {

namespace fs = std::filesystem;
using targets::Job;

// The script that a device runs. The output stays there until the end, since sending each token
// would wake the device. It then sends a "parcel": a line with the exit code and two sizes, the end
// of the log, and the trace.
constexpr char kRunAndSend[] =
    "trap '' HUP PIPE; run={run}; (umask 077; mkdir -p \"$run\") && cd {working} || exit; "
    "{record} > \"$run/log\" 2>&1; status=$?; cd \"$run\"; : >> trace; tail -c 1000000 log > end; "
    "echo; echo lmprof-ended $status $(wc -c < end) $(wc -c < trace); cat end trace; "
    "cd ..; rm -r \"$run\"";

std::vector<std::string> words_for(const Testbed& testbed, const Command& command,
                                   const std::string& level, const std::string& start,
                                   const RunFiles& files) {
  fs::create_directories(files.stem.parent_path());
  fs::remove(files.trace());
  // The variables go before the recorder, which adds the probe to a user's LD_PRELOAD.
  std::vector<std::string> words = {"env"};
  for (const auto& [name, value] : command.environment)
    words.push_back(fmt::format("{}={}", name, value));
  std::vector<std::string> flags = targets::recorder_flags({.level = level, .idle_s = 0});
  flags.insert(flags.end(), {"--lifeline", "on", "--start", start, "--output"});
  if (const targets::Device* device = testbed.device()) {
    const std::string run = device->own_folder() + "/runs/" + targets::unique_name();
    flags.push_back(run + "/trace");
    return device->target().shell(fmt::format(
        kRunAndSend, fmt::arg("run", targets::shell_word(run)),
        fmt::arg("working", device->target().working_folder()),
        fmt::arg("record", Command{words}.typed() + " " +
                               device->recorder_line(device->libraries(), flags, command.words))));
  }
  if (command.environment.empty()) words.clear();
  words.push_back(testbed.recorder());
  words.insert(words.end(), flags.begin(), flags.end());
  words.insert(words.end(), {files.trace(), "--"});
  words.insert(words.end(), command.words.begin(), command.words.end());
  return words;
}

bool copy_bytes(std::istream& from, std::uint64_t count, const fs::path& to) {
  std::ofstream file(to, std::ios::binary);
  std::vector<char> block(1 << 16);
  while (count > 0 && from.read(block.data(), static_cast<std::streamsize>(
                                                  std::min<std::uint64_t>(count, block.size())))) {
    file.write(block.data(), from.gcount());
    count -= from.gcount();
  }
  return count == 0 && file.flush();
}

// Names a library of the command's LD_PRELOAD that failed to load. The loader only warns, so the
// run would otherwise pass for one with that library, such as another allocator.
std::string library_not_preloaded(const Command& command, const RunFiles& files) {
  const std::string start = "ERROR: ld.so: object '";
  const std::string typed = command.typed();
  std::ifstream lines(files.log(), std::ios::binary);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t end = line.find("' from LD_PRELOAD cannot be preloaded");
    if (!line.starts_with(start) || end == std::string::npos) continue;
    std::string library = line.substr(start.size(), end - start.size());
    if (typed.find(library) != std::string::npos) return library;
  }
  return {};
}

}  // namespace

std::string RunFiles::log_text() const {
  const std::string lines = targets::last_lines(log());
  return lines.empty() ? "It printed nothing."
                       : fmt::format("Its log, {}, ends:\n{}", log().string(), lines);
}

Recording::Recording(const Testbed& testbed, const Command& command, const std::string& level,
                     const std::string& start, RunFiles files)
    : testbed_(&testbed),
      files_(std::move(files)),
      job_(words_for(testbed, command, level, start, files_),
           testbed.device() != nullptr ? Job::Kind::kHeedsLifelineAndMayAsk
                                       : Job::Kind::kHeedsLifeline,
           testbed.device() != nullptr ? result_archive() : files_.log(), files_.log()) {}

Recording::~Recording() {
  job_.stop();
  std::error_code ignored;
  fs::remove(result_archive(), ignored);
}

int Recording::unpack_parcel() const {
  const std::string error_line = targets::last_lines(files_.log());
  std::ifstream file(result_archive(), std::ios::binary);
  int exit_code = 0;
  unsigned long long log_bytes = 0;
  unsigned long long trace_bytes = 0;
  for (std::string line; std::getline(file, line);) {
    if (std::sscanf(line.c_str(), "lmprof-ended %d %llu %llu", &exit_code, &log_bytes,
                    &trace_bytes) != 3)
      continue;
    if (copy_bytes(file, log_bytes, files_.log()) &&
        (trace_bytes == 0 || copy_bytes(file, trace_bytes, files_.trace())))
      return exit_code;
    break;
  }
  fs::remove(files_.trace());
  throw std::runtime_error("a run did not come back from " + testbed_->name() +
                           (error_line.empty() ? "" : " (" + error_line + ")") +
                           ". Check the connection and the free space, and run the same command "
                           "again: it goes on from here.");
}

int Recording::finish() {
  const int exit_code = job_.stop();
  return testbed_->device() != nullptr ? unpack_parcel() : exit_code;
}

std::string ending_text(int exit_code) {
  constexpr int kSignals = 64;
  if (exit_code > 128 && exit_code <= 128 + kSignals)
    return fmt::format("was killed by signal {}", exit_code - 128);
  return fmt::format("ended with exit code {}", exit_code);
}

std::string record_run(const Testbed& testbed, const Command& command, const std::string& level,
                       const Conditions& conditions, const RunFiles& files, Progress& progress) {
  testbed.cool(conditions, progress);
  Recording recording(testbed, command, level, conditions.start, files);
  const bool has_ended = recording.ends_within(conditions.timeout_s);
  const int exit_code = recording.finish();
  if (!has_ended) return "did not end within " + duration_text(conditions.timeout_s);
  if (exit_code != 0) return ending_text(exit_code);
  const std::string library = library_not_preloaded(command, files);
  return library.empty() ? "" : "ran without " + library + ", which could not be preloaded";
}

}  // namespace lmprof::harness
