// Starts the recorder for one run of an experiment, and fetches the trace and log from a device.
#include "experiment/harness/recording.h"

#include <fmt/format.h>

#include <fstream>

#include "experiment/harness/parcel.h"
#include "targets/logged_run.h"

namespace lmprof::harness {
namespace {

namespace fs = std::filesystem;
using targets::Job;

std::vector<std::string> words_for(const Testbed& testbed, const Command& command,
                                   const std::string& level, const std::string& start,
                                   const RunFiles& files, std::optional<int> pid) {
  fs::create_directories(files.stem.parent_path());
  fs::remove(files.trace());
  // The variables go before the recorder, which adds the probe to a user's LD_PRELOAD.
  std::vector<std::string> words = {"env"};
  for (const auto& [name, value] : command.environment)
    words.push_back(fmt::format("{}={}", name, value));
  std::vector<std::string> flags =
      targets::recorder_flags({.level = level, .idle_s = 0, .pid = pid});
  if (!pid) flags.insert(flags.end(), {"--start", start});
  flags.insert(flags.end(), {"--lifeline", "on", "--output"});
  if (const targets::Device* device = testbed.device()) {
    const std::string run = new_run_folder(*device);
    flags.push_back(run + "/trace");
    return words_to_send_parcel(
        *device, run,
        Command{words}.typed() + " " +
            device->recorder_line(device->libraries(), flags, command.words),
        {"trace"});
  }
  if (command.environment.empty()) words.clear();
  words.push_back(testbed.recorder());
  words.insert(words.end(), flags.begin(), flags.end());
  words.insert(words.end(), {files.trace(), "--"});
  if (!pid) words.insert(words.end(), command.words.begin(), command.words.end());
  return words;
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
                     const std::string& start, RunFiles files, std::optional<int> pid)
    : testbed_(&testbed),
      files_(std::move(files)),
      job_(words_for(testbed, command, level, start, files_, pid),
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
  if (const auto exit_code =
          harness::unpack_parcel(result_archive(), files_.log(), {files_.trace()}))
    return *exit_code;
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
