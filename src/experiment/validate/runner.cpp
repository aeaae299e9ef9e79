// Runs the command for `lmprof validate`, and reads the results that the validation library writes.
#include "experiment/validate/runner.h"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "abi/calibration.h"
#include "abi/experiment.h"
#include "analysis/analyzer.h"
#include "experiment/harness/parcel.h"
#include "targets/interrupts.h"
#include "targets/local.h"

namespace lmprof::validate {
namespace {

std::vector<Result> read_results(const std::filesystem::path& path) {
  std::vector<Result> results;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    Result& result = results.emplace_back();
    words >> result.experiment;
    for (std::uint64_t number = 0; words >> number;) result.numbers.push_back(number);
    words.clear();
    std::getline(words, result.text);
  }
  return results;
}

}  // namespace

Runner::Runner(std::vector<std::string> command, const std::optional<std::string>& url,
               const std::string& argv0)
    : command_(std::move(command)) {
  // From here on, Ctrl-C must not end lmprof before it has removed its folder.
  targets::note_interrupts();
  if (url) {
    const targets::Device& device = device_.emplace(*url, targets::program_of(command_), argv0);
    libraries_ = device.libraries();
    std::vector<std::string> parts = {abi::kValidationFile};
    if (command_.empty())
      parts.insert(parts.end(), {abi::calibration::kProgram, abi::calibration::kEngineFile});
    if (const std::string missing = harness::explain_missing_parts(device, parts); !missing.empty())
      throw std::runtime_error("can't validate on " + *url + ", since " + missing + ".");
  } else {
    libraries_ = targets::own_recorder(argv0).parent_path();
  }
  if (command_.empty()) command_ = {libraries_ + "/" + abi::calibration::kProgram};
}

Run Runner::run(const std::string& level) { return run(level, {}); }

Run Runner::examine(const std::string& experiment, const std::string& kernels) {
  const std::filesystem::path results = folder_.path() / "results";
  std::filesystem::remove(results);
  Run done = run("kernel", experiment + "\n" + kernels);
  done.results = read_results(results);
  return done;
}

// `folder` gets the trace and the results.
std::vector<std::string> Runner::words_for(const std::string& level, const std::string& experiment,
                                           const std::string& folder) const {
  std::vector<std::string> words;
  if (!experiment.empty()) {
    words = {"env",
             fmt::format("{}={}/{}", abi::kValidationVariable, libraries_, abi::kValidationFile),
             fmt::format("{}={}/results\n{}", abi::kExperimentVariable, folder, experiment)};
  }
  if (!level.empty()) {
    words.push_back(libraries_ + "/" + targets::kRecorder);
    for (std::string& flag : targets::recorder_flags({.level = level, .idle_s = 0}))
      words.push_back(std::move(flag));
    if (device_) words.insert(words.end(), {"--lifeline", "on"});
    words.insert(words.end(), {"--output", folder + "/trace", "--"});
  }
  words.insert(words.end(), command_.begin(), command_.end());
  return words;
}

// Every run goes under the recorder's stopwatch, so that the connection is not in its time.
targets::LoggedRun Runner::run_on(const targets::Device& device, const std::string& level,
                                  const std::string& experiment) const {
  const std::string there = harness::new_run_folder(device);
  std::vector<std::string> flags = targets::recorder_flags({});
  flags.insert(flags.end(), {"--stopwatch", there + "/ns"});
  // In a recorded run the lifeline is left to the recorder, which has its own files to remove.
  if (level.empty()) flags.insert(flags.end(), {"--lifeline", "on"});
  const harness::Errand errand{
      there,
      device.recorder_line(libraries_, flags, words_for(level, experiment, there)),
      {"ns", "results", "trace"}};
  targets::LoggedRun done{harness::run_errand(device, errand, folder_.path()).exit_code};
  double ns = 0;
  if (!(std::ifstream(folder_.path() / "ns") >> ns) && done.exit_code == 0) {
    throw std::runtime_error("a run's time could not be written on " + device.url() +
                             ". Check the free space.");
  }
  done.ms = ns / analysis::kNsPerMs;
  std::ifstream log(folder_.path() / "log", std::ios::binary);
  done.log.assign(std::istreambuf_iterator<char>(log), {});
  return done;
}

Run Runner::run(const std::string& level, const std::string& experiment) {
  targets::LoggedRun done = device_
                                ? run_on(*device_, level, experiment)
                                : targets::run_logged(words_for(level, experiment, folder_.path()),
                                                      folder_.path() / "log");
  if (done.exit_code != 0) {
    throw std::runtime_error(
        fmt::format("{} ended with exit code {}. Give a command that ends by itself, with 0. Its "
                    "last output:\n{}",
                    command_.front(), done.exit_code, targets::last_lines(folder_.path() / "log")));
  }
  return {done.ms, std::move(done.log)};
}

analysis::Summary Runner::summary() const {
  trace::Reader reader(trace());
  return analysis::summarize(reader);
}

}  // namespace lmprof::validate
