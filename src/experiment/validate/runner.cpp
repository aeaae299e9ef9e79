// Runs the command for `lmprof validate`, and reads the results that the validation library writes.
#include "experiment/validate/runner.h"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "abi/experiment.h"
#include "analysis/analyzer.h"
#include "targets/local.h"
#include "targets/logged_run.h"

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

Runner::Runner(std::vector<std::string> command, const std::string& argv0)
    : command_(std::move(command)), recorder_(targets::own_recorder(argv0)) {}

Run Runner::run(const std::string& level) { return run(level, {}); }

Run Runner::examine(const std::string& experiment, const std::string& kernels) {
  const std::filesystem::path results = folder_.path() / "results";
  std::filesystem::remove(results);
  Run done =
      run("kernel", {fmt::format("{}={}", abi::kValidationVariable,
                                 (recorder_.parent_path() / "liblmprof-validation.so").string()),
                     fmt::format("{}={}\n{}\n{}", abi::kExperimentVariable, results.string(),
                                 experiment, kernels)});
  done.results = read_results(results);
  return done;
}

Run Runner::run(const std::string& level, const std::vector<std::string>& variables) {
  std::vector<std::string> words;
  if (!variables.empty()) words.emplace_back("env");
  words.insert(words.end(), variables.begin(), variables.end());
  if (!level.empty()) {
    words.push_back(recorder_);
    for (std::string& flag : targets::recorder_flags({.level = level, .idle_s = 0}))
      words.push_back(std::move(flag));
    words.insert(words.end(), {"--output", trace(), "--"});
  }
  words.insert(words.end(), command_.begin(), command_.end());
  targets::LoggedRun done = targets::run_logged(words, folder_.path() / "log");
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
