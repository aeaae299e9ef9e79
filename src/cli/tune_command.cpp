// `lmprof tune`: runs a tuning plan, or with --from writes a starting plan from a trace.
#include "cli/experiment_commands.h"
#include "cli/opened_trace.h"
#include "experiment/tune/output.h"
#include "experiment/tune/starting_plan.h"
#include "targets/interrupts.h"

namespace lmprof::cli {
namespace {

int write_starting_plan(const TuneOptions& options) {
  const std::string path = options.plan.value_or(options.destination.path);
  if (std::filesystem::is_regular_file(path) && !std::filesystem::is_empty(path))
    throw std::runtime_error("can't write the plan to " + path +
                             ": it exists. Choose another name.");
  const std::string plan =
      tune::starting_plan(harness::summary_of(OpenedTrace(options.from.value_or("")).path()));
  write_output(path, [&](std::ostream& out) { out << plan; });
  return 0;
}

}  // namespace

int run_tune(const TuneOptions& options, const std::string& argv0) {
  if (options.from) return write_starting_plan(options);
  if (!options.plan)
    throw std::runtime_error(
        "no plan. Name one, or write one with `lmprof tune --from TRACE -o plan.toml`.");
  tune::Plan plan = tune::read_plan(*options.plan);
  harness::Conditions& conditions = plan.conditions;
  conditions = {options.start.value_or(conditions.start),
                options.cool_to_c ? options.cool_to_c : conditions.cool_to_c,
                options.timeout_s.value_or(conditions.timeout_s)};
  // A variant that timed out may finish with a longer timeout.
  plan.identity += std::to_string(conditions.timeout_s);
  options.destination.check({*options.plan});
  targets::note_interrupts();
  const tune::Result result = tune::tune(plan, options.targets, options.state, argv0);
  options.destination.write(document_of(result), json_text_of(result));
  if (result.is_undecided)
    return end_undecided(options.undecided_code,
                         "disturbed runs leave the winner open. Tune on a quiet machine.");
  return result.best ? 0 : 1;
}

}  // namespace lmprof::cli
