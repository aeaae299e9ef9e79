// Finding: there are more threads than cores, so each barrier waits for a thread that is not
// running.
#include "analysis/findings/checks.h"

namespace lmprof::analysis::findings {

Result oversubscribed(const Evidence& run) {
  const auto [cpus, why] = run.usable_cpus();
  double threads = 0;
  double cost_ms = 0;
  std::vector<const char*> crowded;
  ThreadTime all{0, 0};
  for (const char* name : {kPrefill, kDecode}) {
    if (run.threads(name).value_or(0) <= cpus) continue;
    crowded.push_back(name);
    threads = std::max(threads, *run.threads(name));
    ThreadTime sum{0, 0};
    for (const auto& [track, time] : run.kernels.workers({run.segment.number, name}))
      sum = {sum.work_ms + time.work_ms, *sum.wait_ms + time.wait_ms.value_or(0)};
    all = {all.work_ms + sum.work_ms, *all.wait_ms + *sum.wait_ms};
    // The cost is the time beyond what the same work takes with every core busy throughout. It is
    // unknown if no kernels were recorded.
    if (sum.work_ms > 0)
      cost_ms +=
          std::max(0.0, (sum.work_ms + *sum.wait_ms) / *run.threads(name) - sum.work_ms / cpus);
  }
  const double queued_ms = run.run_queue_ms(crowded);
  const bool saw_workers = all.work_ms > 0;

  // Work that was interrupted counts as longer than it is, which can hide all of the cost.
  const bool is_known = saw_workers && run.is_significant(cost_ms);
  if (!is_known && !run.is_significant(queued_ms)) return std::nullopt;
  const double waiting = 100 * ratio(*all.wait_ms, all.work_ms + *all.wait_ms);
  return Finding{
      .title = "More threads than cores",
      .message =
          fmt::format("The engine runs {:g} threads, and {} {:.3g} CPU{}. ", threads, why, cpus,
                      cpus == 1 ? "" : "s") +
          (saw_workers ? fmt::format("They spend {:.0f}% of their time at barriers.", waiting)
                       : fmt::format("One waited {:.0f} ms for a core.", queued_ms)),
      .advice = std::string_view(why).starts_with("their")
                    ? "See what pins them, such as OMP_PROC_BIND."
                    : "",
      .remedy = {kFewerThreads, std::max(1, static_cast<int>(std::min(cpus, 1e6)))},
      .cost_ms = is_known ? cost_ms : queued_ms,
      .bound = is_known ? kAtLeast : kAtMost,
      .evidence = {{"threads", threads}, {"usable_cpus", cpus}, {"run_queue_ms", queued_ms}}};
}

}  // namespace lmprof::analysis::findings
