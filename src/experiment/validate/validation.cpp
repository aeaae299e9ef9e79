// Runs the stages of `lmprof validate` on a command or the built-in workload, sharing out the time.
#include "experiment/validate/validation.h"

#include <algorithm>

#include "experiment/validate/kernels.h"
#include "experiment/validate/stages.h"

namespace lmprof::validate {
namespace {

constexpr double kCalibrationSeconds = 18;
constexpr double kCommandSeconds = 90;
// llama.cpp's counters start inside a call, and run until the program next asks for a result.
constexpr double kEngineSlackMs = 0.2;

void check_kernels(Runner& runner, const analysis::Summary& recording, double seconds,
                   Validation& validation) {
  std::vector<std::string> backends = {"CPU", "OpenCL"};
  std::erase_if(backends,
                [&](const auto& each) { return top_kernels(recording.totals, each).empty(); });
  if (backends.empty()) {
    validation.note("No kernel can be delayed or duplicated. That takes " + engines_that_switch() +
                    "'s decode on the CPU, or OpenCL.");
  }
  for (const std::string& backend : backends) {
    // The verdict rests on the delays, so they get most of the time.
    const double third = seconds / static_cast<double>(3 * backends.size());
    plant_delays(runner, recording, backend, Budget(2 * third), validation);
    duplicate_kernels(runner, recording, backend, Budget(third), validation);
  }
}

}  // namespace

std::vector<std::string> stage_names() { return {"tokens", "runs", "kernels"}; }

Validation validate(const Request& request, const std::string& argv0,
                    const std::function<void(const std::string&)>& tell_progress) {
  const bool is_calibration = request.command.empty();
  Runner runner(request.command, request.target, argv0);
  const std::vector<std::string> stages = request.stages.empty() ? stage_names() : request.stages;
  const auto begins = [&](const char* stage, const char* doing) {
    const bool is_wanted = std::find(stages.begin(), stages.end(), stage) != stages.end();
    if (is_wanted) tell_progress(doing);
    return is_wanted;
  };
  const double seconds =
      request.budget_s.value_or(is_calibration ? kCalibrationSeconds : kCommandSeconds) /
      static_cast<double>(stages.size());

  // This also brings the model into the page cache, and fills a driver's caches.
  tell_progress("Recording the command");
  runner.run("kernel");
  const analysis::Summary first = runner.summary();
  if (!first.recording.observed_anything) {
    throw std::runtime_error("there is nothing to validate. " +
                             (first.recording.notes.empty() ? "The command ran no model."
                                                            : first.recording.notes.back()));
  }

  Validation validation;
  if (begins("tokens", "Switching the hooks from token to token"))
    pair_tokens(runner, Budget(seconds), validation);
  if (begins("runs", "Comparing whole runs"))
    compare_whole_runs(runner, Budget(seconds), is_calibration ? 0 : kEngineSlackMs, validation);
  if (begins("kernels", "Delaying and duplicating the top kernels"))
    check_kernels(runner, first, seconds, validation);
  return validation;
}

}  // namespace lmprof::validate
