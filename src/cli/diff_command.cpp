// `lmprof diff`: compares two sets of traces, or two commands that it runs, and turns the result of
// --fail-above into the exit code.
#include <fmt/format.h>

#include "cli/experiment_commands.h"
#include "cli/opened_trace.h"
#include "experiment/diff/output.h"
#include "experiment/harness/metrics.h"
#include "targets/interrupts.h"

namespace lmprof::cli {
namespace {

using Paths = std::vector<std::filesystem::path>;

Paths inputs_of(const DiffOptions& options) {
  Paths paths;
  for (const std::string& side : {options.ab_test.base, options.ab_test.now}) {
    std::error_code is_no_folder;
    paths.emplace_back(side);
    if (std::filesystem::is_directory(side, is_no_folder) &&
        !std::filesystem::is_empty(side, is_no_folder))
      std::ranges::move(traces_at(side), std::back_inserter(paths));
  }
  return paths;
}

diff::Comparison compare_traces(const DiffOptions& options) {
  std::vector<diff::Sample> samples;
  std::vector<std::filesystem::path> paths;
  for (const bool is_new : {false, true}) {
    for (const std::filesystem::path& path :
         traces_at(is_new ? options.ab_test.now : options.ab_test.base)) {
      paths.push_back(path);
      const OpenedTrace opened(path, options.tick_hz);
      samples.push_back(diff::sample_of(harness::summary_of(opened.path()), path, is_new));
    }
  }
  if (samples.size() > 2) refuse_repeats(paths);
  if (std::all_of(samples.begin(), samples.end(),
                  [](const auto& one) { return one.start_unix_ns.has_value(); })) {
    std::stable_sort(samples.begin(), samples.end(), [](const auto& left, const auto& right) {
      return left.start_unix_ns < right.start_unix_ns;
    });
  }
  return diff::compare(samples, options.question, stats::Looks::kOnce);
}

diff::Comparison compare_or_say_why_not(const DiffOptions& options, const std::string& argv0) {
  try {
    return options.runs ? diff::run_ab_test(options.ab_test, options.question, argv0)
                        : compare_traces(options);
  } catch (const std::runtime_error& error) {
    // The result may be posted in public, so it leaves out the command's log, which follows.
    const std::string text = error.what();
    const std::string cause =
        text.substr(0, std::min(text.find(". "), text.find_last_not_of('.') + 1));
    if (options.question.fail_above_percent && !options.destination.is_terminal_text() &&
        targets::noted_interrupt() == 0)
      options.destination.write(diff::document_of_failure(cause),
                                diff::json_text_of_failure(cause));
    throw;
  }
}

}  // namespace

int run_diff(const DiffOptions& options, const std::string& argv0) {
  // Before anything can fail, since a failure is written there too.
  options.destination.check(options.runs ? Paths() : inputs_of(options));
  if (options.runs) targets::note_interrupts();
  const diff::Comparison comparison = compare_or_say_why_not(options, argv0);
  options.destination.write(document_of(comparison), json_text_of(comparison));
  if (comparison.gate() == diff::Gate::kUndecided) {
    return end_undecided(
        options.undecided_code,
        fmt::format("these runs can't tell whether the change is above the limit. Give more "
                    "runs{}: a folder "
                    "of traces for each side, or two commands with --run.",
                    comparison.disturbed_runs > 0 ? ", from a quiet machine" : ""));
  }
  return comparison.gate() == diff::Gate::kFailed ? 1 : 0;
}

}  // namespace lmprof::cli
