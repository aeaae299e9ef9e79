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

diff::Comparison compare_traces(const DiffOptions& options) {
  std::vector<diff::Sample> samples;
  std::vector<std::filesystem::path> paths;
  for (const bool is_new : {false, true}) {
    for (const std::filesystem::path& path :
         traces_at(is_new ? options.ab_test.now : options.ab_test.base)) {
      options.destination.check({path});
      paths.push_back(path);
      samples.push_back(
          diff::sample_of(harness::summary_of(OpenedTrace(path).path()), path, is_new));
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

}  // namespace

int run_diff(const DiffOptions& options, const std::string& argv0) {
  options.destination.check({});
  if (options.runs) targets::note_interrupts();
  const diff::Comparison comparison =
      options.runs ? diff::run_ab_test(options.ab_test, options.question, argv0)
                   : compare_traces(options);
  options.destination.write(document_of(comparison), json_text_of(comparison));
  if (comparison.gate() == diff::Gate::kUndecided) {
    throw std::runtime_error(fmt::format(
        "these runs can't tell whether the change is above the limit. Give more runs{}: a folder "
        "of traces for each side, or two commands with --run.",
        comparison.disturbed_runs > 0 ? ", from a quiet machine" : ""));
  }
  return comparison.gate() == diff::Gate::kFailed ? 1 : 0;
}

}  // namespace lmprof::cli
