// Bounds the time that a run lost to pauses, competing load, heat and under-voltage.
#include "experiment/harness/disturbance.h"

#include <fmt/format.h>

#include <set>

#include "facts/facts.h"
#include "report/wording.h"
#include "trace/quantities.h"

namespace lmprof::harness {
namespace {

// Threads meet at barriers, so one thread's wait for a core may stall all of them, and each may
// wait at a different time. Callers therefore multiply a wait by this count.
double max_threads(const analysis::Summary& summary) {
  std::int64_t most = 1;
  for (const char* key : {facts::kThreads, facts::kBatchThreads}) {
    most = std::max(most, analysis::number_of(summary.recording.properties, key).value_or(1));
    for (const analysis::Segment& segment : summary.segments)
      most = std::max(most, analysis::number_of(segment.properties, key).value_or(1));
  }
  return static_cast<double>(most);
}

std::vector<std::string> phases_timed_by(const std::string& metric) {
  using analysis::kDecode;
  using analysis::kPrefill;
  if (metric == kDecode || metric == "energy") return {kDecode};
  if (metric == kPrefill || metric == "first-token") return {kPrefill};
  if (metric == analysis::kLoad) return {analysis::kLoad};
  return {kPrefill, kDecode};
}

}  // namespace

Disturbance::Disturbance(const analysis::Summary& summary, bool was_cooled) {
  const auto add = [&](const char* cause, double ms) {
    if (cause_.empty()) cause_ = cause;
    lost_ms_ += ms;
  };
  for (const analysis::PhaseTotal& phase : summary.totals.phases) {
    phases_[phase.name].total_ms = phase.total_ms;
    if (phase.name.ends_with("-paused")) add("the process was stopped for a while", phase.total_ms);
  }
  const double threads = max_threads(summary);
  for (const analysis::Finding& finding : summary.findings) {
    if (finding.id == "competing-load")
      add("other work competed for the cores", threads * finding.cost_ms);
    if (finding.id == "under-voltage") add("the power supply was too weak", finding.cost_ms);
    if ((finding.id == "thermal-throttling" || finding.id == "firmware-throttling") && !was_cooled)
      add("heat lowered the clock, which --cool-to allows for", finding.cost_ms);
  }
  // The competing-load finding skips phases in which BLAS or a GPU worked, though the load was
  // there too. So each phase's run-queue delay is read as well.
  for (const analysis::SensorTotal& sensor : summary.totals.sensors) {
    if (sensor.quantity != trace::quantities::kRunQueueDelay.name || !sensor.phase) continue;
    double& waited_ms = phases_[*sensor.phase].waited_ms;
    waited_ms = std::max(waited_ms, threads * sensor.total.value_or(0));
  }
}

double Disturbance::excess_in(const std::string& metric) const {
  constexpr double kLeast = 0.01;
  constexpr double kMax = 0.99;
  if (cause_.empty() || metric == "memory") return 0;
  PhaseTime sum;
  for (const std::string& name : phases_timed_by(metric)) {
    if (const auto found = phases_.find(name); found != phases_.end())
      sum = {sum.total_ms + found->second.total_ms, sum.waited_ms + found->second.waited_ms};
  }
  // Assume the worst case: all the lost time fell in these phases.
  const double lost_ms = std::max(lost_ms_, sum.waited_ms);
  return lost_ms < sum.total_ms ? std::clamp(lost_ms / sum.total_ms, kLeast, kMax) : kMax;
}

std::string disturbed_text(const std::vector<std::string>& causes, const std::string& noun) {
  const std::set<std::string> distinct(causes.begin(), causes.end());
  return fmt::format("{} {} disturbed: {}.", report::counted(causes.size(), noun),
                     causes.size() == 1 ? "was" : "were",
                     report::join({distinct.begin(), distinct.end()}, "; "));
}

}  // namespace lmprof::harness
