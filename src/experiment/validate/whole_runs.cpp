// The "runs" stage of `lmprof validate`: runs the command bare and recorded in random order, to
// measure overhead and to check phase times against the timers that the engine prints.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>

#include "engines/all.h"
#include "experiment/validate/stages.h"

namespace lmprof::validate {
namespace {

constexpr char kWholeRun[] = "whole run";
constexpr double kPhaseLimit = 0.01;
constexpr double kSamplingLimit = 0.02;
constexpr int kMostConfirmingRuns = 6;

struct PhaseSamples {
  std::vector<Sample> samples;
  double step_ms = 0;
  double calls = 0;
};

engines::Timers timers_in(const std::string& log) {
  engines::Timers timers;
  for (const engines::Engine& engine : engines::all()) {
    if (engine.timers_in != nullptr) timers.merge(engine.timers_in(log));
  }
  return timers;
}

void add_samples(const analysis::Summary& summary, const engines::Timers& counters,
                 std::map<std::string, PhaseSamples>& phases, Validation& validation) {
  validation.lost_events += summary.recording.lost_events;
  for (const auto& [name, counter] : counters) {
    const analysis::PhaseTotal* phase = summary.totals.phase(name);
    if (phase == nullptr || counter.ms <= 0) continue;
    if (counter.tokens.value_or(phase->tokens) != phase->tokens) {
      validation.note(fmt::format(
          "The engine counts {} tokens of {} and lmprof {}, so their times were not compared.",
          *counter.tokens, name, phase->tokens));
      continue;
    }
    PhaseSamples& samples = phases[name];
    samples.samples.push_back({phase->total_ms, counter.ms});
    samples.step_ms = counter.step_ms;
    samples.calls = static_cast<double>(phase->count);
  }
}

double limit_of(const std::string& phase) {
  return phase == analysis::kSampling ? kSamplingLimit : kPhaseLimit;
}

// Whether a phase looks wrong, on too few runs to fail it.
bool needs_confirming(const std::map<std::string, PhaseSamples>& phases, double slack_ms) {
  return std::ranges::any_of(phases, [&](const auto& entry) {
    const auto& [name, phase] = entry;
    const Agreement agreement(phase.samples, phase.step_ms);
    return stats::trimmed_count(phase.samples.size()) == 0 &&
           std::abs(agreement.error.value) >
               limit_of(name) + slack_ms * phase.calls / agreement.truth_ms;
  });
}

void judge_phases(const std::map<std::string, PhaseSamples>& phases, double slack_ms,
                  Validation& validation) {
  if (phases.empty()) {
    validation.note("The command printed no counters to compare the phases with. The programs of " +
                    engines::names_of_those(
                        [](const auto& engine) { return engine.timers_in != nullptr; }, "and") +
                    " do, unless told not to.");
  }
  for (const std::string name : {analysis::kPrefill, analysis::kDecode, analysis::kSampling}) {
    const auto found = phases.find(name);
    if (found == phases.end()) continue;
    const Agreement agreement(found->second.samples, found->second.step_ms);
    const double limit = limit_of(name);
    const Status status =
        judge_phase(agreement, limit, slack_ms * found->second.calls / agreement.truth_ms);
    // An engine's counter for sampling covers other calls than lmprof's phase does.
    const bool is_in_verdict = name != analysis::kSampling || slack_ms == 0;
    validation.accuracy.push_back({name, std::nullopt, agreement, std::nullopt, status,
                                   Accuracy::Kind::kPhase, is_in_verdict});
    if (status != Status::kUnresolved || !agreement.surely_exceeds(limit)) continue;
    validation.note(fmt::format(
        "In {}, the two differ by {:.1f} us a call. The engine's counter does not start and stop "
        "where its calls do, so calls this short can't be judged by it. Try a larger model.",
        name, 1000 * std::abs(agreement.measured_ms - agreement.truth_ms) / found->second.calls));
  }
}

}  // namespace

void compare_whole_runs(Runner& runner, Budget budget, double slack_ms, Validation& validation) {
  std::array<std::string, 3> levels = {"", "phase", "kernel"};
  std::mt19937 random(std::random_device{}());
  std::map<std::string, PhaseSamples> phases;
  std::map<std::pair<std::string, std::string>, std::vector<double>>
      log_ratios;  // by phase and level
  std::map<std::string, std::vector<double>> bare_ms;
  while (budget.allows_round(2)) {
    std::shuffle(levels.begin(), levels.end(), random);
    std::map<std::string, engines::Timers> times;  // by level and phase
    for (const std::string& level : levels) {
      const Run run = runner.run(level);
      times[level] = timers_in(run.log);
      if (level == "kernel") add_samples(runner.summary(), times[level], phases, validation);
      times[level][kWholeRun].ms = run.ms;
    }
    for (const std::string phase : {analysis::kPrefill, kWholeRun}) {
      const double bare = times[""][phase].ms;
      for (const std::string level : {"phase", "kernel"}) {
        const double recorded = times[level][phase].ms;
        if (bare > 0 && recorded > 0)
          log_ratios[{phase, level}].push_back(std::log(recorded / bare));
      }
      bare_ms[phase].push_back(bare);
    }
  }
  for (int run = 0; run < kMostConfirmingRuns && needs_confirming(phases, slack_ms); ++run) {
    const engines::Timers timers = timers_in(runner.run("kernel").log);
    add_samples(runner.summary(), timers, phases, validation);
  }
  judge_phases(phases, slack_ms, validation);
  for (const auto& [key, ratios] : log_ratios)
    validation.overhead.push_back(overhead_from(key.second, key.first, ratios, bare_ms[key.first]));
}

}  // namespace lmprof::validate
