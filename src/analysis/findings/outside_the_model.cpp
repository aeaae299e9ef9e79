// Finding: much of the wait is the program's own work, before, between or after the model's calls.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result outside_the_model(const Evidence& run) {
  const Profile& profile = run.summary.profile;
  const double outside_ms = run.summary.account.stages[Stage::kOutside];
  // A thread that has lost its core between two calls is not doing the program's work.
  Interval working{kNever, -kNever};
  for (const Phase* phase : run.phases) {
    if (phase->is_evaluation())
      working = {std::min(working.begin, phase->time.begin),
                 std::max(working.end, phase->time.end)};
  }
  const double queued_ms =
      working.length() > 0 ? Contention(run.sensors.over({working})).queued_ms : 0;
  // A server does some of its work before a request is seen to arrive.
  const double worked_ms = run.summary.account.is_of_requests
                               ? profile.own_work_ms
                               : std::min(profile.own_work_ms, outside_ms);
  const double cost_ms = std::max(outside_ms - queued_ms, worked_ms);
  if (cost_ms < run.busy_ms / 4 || cost_ms < 150) return std::nullopt;

  std::string steps;
  for (const HostWork::Share& step : profile.own_work) {
    if (profile.own_time_ms < cost_ms / 2) break;
    steps += fmt::format("{}{:.60} ({}{})", steps.empty() ? " Most of it is " : " and ",
                         step.function, time_text(step.ms),
                         step.mostly_in ? fmt::format(", mostly in {:.60}", *step.mostly_in) : "");
  }
  std::string message =
      fmt::format("The program spent {} outside the engine's calls", time_text(cost_ms));
  message += run.phase(kPrefill).count + run.phase(kDecode).count + run.phase(kEmbed).count > 0
                 ? fmt::format(", beside {} in the model.", time_text(run.busy_ms))
                 : ".";
  const SystemTime system = system_time_between(run);
  // A program that only reads or writes has few page faults.
  const bool allocates = system.ms > cost_ms / 2 && system.page_faults > 20 * system.ms;
  if (system.ms > cost_ms / 2) {
    message +=
        fmt::format(" {} of it is in the kernel{}.", time_text(std::min(system.ms, cost_ms)),
                    allocates ? fmt::format(", which hands out fresh memory in {:.0f} page faults",
                                            system.page_faults)
                              : "");
  }
  if (!steps.empty()) {
    message += steps + ".";
  } else if (profile.own_time_ms < cost_ms / 2 && profile.asleep_ms > cost_ms / 2) {
    message += " It mostly sleeps between tokens, as it does for a slow reader.";
  }
  return Finding{
      .title = "Time outside the model",
      .message = message,
      .advice =
          allocates
              ? "A KV cache may be made anew for each request. Give it a smaller length, or keep "
                "it."
              : "No setting of the model helps here. Leave that work out, do it once, or move "
                "it to another thread. "
                "`lmprof report --by function` lists it.",
      .cost_ms = cost_ms,
      .evidence = {{"outside_ms", cost_ms}, {"model_ms", run.busy_ms}}};
}

}  // namespace lmprof::analysis::findings
