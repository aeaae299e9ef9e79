// Carries out the tuner's builds and runs, with one thread for each testbed, and journals each run.
#include "experiment/tune/trials.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <future>

#include "experiment/harness/disturbance.h"
#include "experiment/tune/trade_off.h"
#include "facts/facts.h"
#include "report/wording.h"
#include "stats/averages.h"
#include "trace/reader.h"

namespace lmprof::tune {
namespace {

Values values_for(const Plan& plan, const Setting& setting, std::size_t workload) {
  Values values = plan.values_of(setting);
  values.insert(plan.workloads[workload].values.begin(), plan.workloads[workload].values.end());
  return values;
}

std::vector<harness::Command> all_commands(const Plan& plan) {
  std::vector<harness::Command> commands;
  for (const Setting& setting : plan.settings()) {
    for (std::size_t workload = 0; workload < plan.workloads.size(); ++workload)
      commands.push_back(
          plan.command_of(plan.program_of(setting).command, values_for(plan, setting, workload)));
    if (plan.quality)
      commands.push_back(plan.command_of(plan.quality->command, plan.values_of(setting)));
  }
  return commands;
}

}  // namespace

Trials::Trials(const Plan& plan, Variants& variants, const std::vector<std::string>& targets,
               const harness::StateOptions& state, const std::string& argv0,
               harness::Progress& progress)
    : plan_(&plan),
      variants_(&variants),
      progress_(&progress),
      build_cache_(state.folder / "builds") {
  const std::vector<harness::Command> commands = all_commands(plan);
  if (targets.empty()) testbeds_.emplace_back(std::nullopt, commands.front(), argv0);
  for (const std::string& url : targets) {
    const std::string& platform =
        testbeds_.emplace_back(url, commands.front(), argv0).device()->platform();
    if (platform == testbeds_.front().device()->platform()) continue;
    throw std::runtime_error(
        fmt::format("{} is {}, but {} is {}. Only targets of one kind can share the work.", url,
                    platform, targets.front(), testbeds_.front().device()->platform()));
  }
  std::vector<const harness::Testbed*> all;
  all.reserve(testbeds_.size());
  for (const harness::Testbed& testbed : testbeds_) all.push_back(&testbed);
  journal_.emplace(
      state, "tune-" + plan.name,
      plan.identity + plan.conditions.text() + report::join(targets, " "),
      [all, commands] { return harness::stamps_of(all, commands); }, progress);
}

void Trials::fail(std::size_t variant, const std::string& reason, const harness::RunFiles& files) {
  const std::lock_guard guard(lock_);
  Variant& failed = (*variants_)[variant];
  failed.outcome = Outcome::kFailed;
  failed.reason = reason;
  failed.log = files;
}

std::vector<Task> Trials::dealt(const std::vector<std::size_t>& chosen) const {
  std::vector<Task> tasks;
  for (const std::size_t variant : chosen) {
    if (!(*variants_)[variant].has_failed())
      tasks.push_back({variant, tasks.size() % testbeds_.size()});
  }
  return tasks;
}

void Trials::side_by_side(const std::vector<Task>& tasks,
                          const std::function<void(const Task&)>& work) {
  std::atomic<bool> has_stopped = false;
  const auto work_at = [&](std::size_t testbed) {
    try {
      for (const Task& task : tasks) {
        if (task.testbed != testbed || has_stopped) continue;
        work(task);
        if (&task == &tasks.front()) journal_->forget_outputs();
      }
    } catch (...) {
      has_stopped = true;
      throw;
    }
  };
  std::vector<std::future<void>> threads;
  threads.reserve(testbeds_.size());
  for (std::size_t testbed = 0; testbed < testbeds_.size(); ++testbed)
    threads.push_back(std::async(std::launch::async, work_at, testbed));
  for (std::future<void>& thread : threads) thread.get();
  if (tasks.size() > 1) journal_->forget_outputs();
}

harness::Command Trials::command_at(const Task& task, const std::vector<std::string>& words,
                                    std::size_t workload) {
  const Variant& variant = (*variants_)[task.variant];
  Values values = values_for(*plan_, variant.setting, workload);
  if (variant.build)
    values[kBuildFolder] = {
        testbeds_[task.testbed].deploy(variant.build->folder, variant.build->id)};
  return plan_->command_of(words, values);
}

// The run's journal key. It includes the build's id, so that a rebuilt variant is run again.
std::string Trials::key_of(const Task& task, const std::string& what) const {
  const Variant& variant = (*variants_)[task.variant];
  const std::string content =
      harness::Command{plan_->values_of(variant.setting)[kPerLayer]}.typed() +
      (variant.build ? variant.build->id : "");
  return report::join({fmt::format("variant-{}/{}", task.variant + 1, what),
                       testbeds_.size() > 1 ? fmt::format("site{}", task.testbed + 1) : "",
                       content.empty() ? "" : harness::digest_of(content)},
                      "-");
}

Trials::Run Trials::run_once(const std::string& key, const Task& task,
                             const harness::Command& command, const std::string& level,
                             const harness::Conditions& conditions,
                             const std::function<bool(const Run&)>& wants_another_try) {
  Run run{journal_->files(key)};
  const std::optional<harness::Journal::Entry> entry = journal_->find(key);
  // A failure stands until one of the command's files comes, goes or changes.
  const auto files_now = [&] {
    return harness::digest_of(
        fmt::format("{}", harness::stamps_of({&testbeds_[task.testbed]}, {command})));
  };
  const bool is_done =
      entry && (entry->at("failure").empty() ? trace::looks_like_trace(run.files.trace())
                                             : entry->at("files") == files_now());
  if (is_done) {
    run.failure = entry->at("failure");
    if (entry->contains("tries")) run.tries = std::strtoul(entry->at("tries").c_str(), nullptr, 10);
  } else {
    const std::string label = plan_->label_of((*variants_)[task.variant].setting);
    progress_->show(label);
    for (;; ++run.tries) {
      run.failure = harness::record_run(testbeds_[task.testbed], command, level, conditions,
                                        run.files, *progress_);
      if (!run.failure.empty() || !wants_another_try || !wants_another_try(run)) break;
      progress_->show(label + ", again after a disturbance");
    }
    journal_->add(key, {{"failure", run.failure},
                        {"files", run.failure.empty() ? "" : files_now()},
                        {"tries", std::to_string(run.tries)}});
  }
  progress_->advance(is_done);
  return run;
}

void Trials::build(const std::vector<std::size_t>& chosen) {
  const auto recipe_of = [&](std::size_t variant) {
    const Values values = plan_->values_of((*variants_)[variant].setting);
    return std::pair(fill_command(plan_->build->command, values),
                     fill_command(plan_->build->inputs, values));
  };
  std::map<decltype(recipe_of(0)), std::optional<Build>> builds;
  for (const std::size_t variant : chosen) builds[recipe_of(variant)];
  progress_->begin("Build", builds.size());
  for (const std::size_t place : chosen) {
    Variant& variant = (*variants_)[place];
    std::optional<Build>& build = builds[recipe_of(place)];
    if (!build) {
      progress_->show(plan_->label_of(variant.setting));
      build = build_once(*plan_->build, plan_->values_of(variant.setting), build_cache_, *journal_,
                         *progress_);
    }
    variant.build = build;
    if (!build->failure.empty()) fail(place, "its build " + build->failure, build->files);
  }
}

// Variants that differ only in what the quality command doesn't use share one run of it.
void Trials::judge(const std::vector<std::size_t>& chosen) {
  const QualityStep& step = *plan_->quality;
  const auto quality_key = [&](std::size_t place) {
    const Variant& variant = (*variants_)[place];
    const harness::Command command =
        plan_->command_of(step.command, plan_->values_of(variant.setting));
    return "quality/" +
           harness::digest_of(command.typed() + (variant.build ? variant.build->id : ""));
  };
  std::map<std::string, Run> runs;
  std::vector<std::size_t> distinct;
  for (const Task& task : dealt(chosen)) {
    if (runs.try_emplace(quality_key(task.variant)).second) distinct.push_back(task.variant);
  }
  progress_->begin("Quality run", distinct.size());
  side_by_side(dealt(distinct), [&](const Task& task) {
    const std::string key = quality_key(task.variant);
    Run& run = runs.at(key);
    // llama.cpp now and then exits before its logger has written the last lines.
    for (const char* attempt : {"", "-again"}) {
      run = run_once(key + attempt, task, command_at(task, step.command, 0), "phase",
                     {.timeout_s = step.timeout_s});
      if (!run.failure.empty() || quality_in(run.files.log(), step)) break;
    }
  });
  for (const Task& task : dealt(chosen)) {
    const Run& run = runs.at(quality_key(task.variant));
    Variant& variant = (*variants_)[task.variant];
    if (const auto found = run.failure.empty() ? quality_in(run.files.log(), step) : std::nullopt) {
      variant.quality = found->value;
      variant.quality_error = found->error;
    }
    // Without the baseline's quality a relative floor ends the search, which must then start anew.
    if (step.is_floor_relative && !variants_->front().quality) journal_->close();
    if (!variant.quality) {
      fail(task.variant,
           "its quality command " +
               (run.failure.empty() ? "printed no plain number for " + step.pattern : run.failure),
           run.files);
    } else if (variant.reason = why_below_floor(*variant.quality, variants_->front(), step);
               !variant.reason.empty()) {
      variant.outcome = Outcome::kRejected;
    }
  }
}

void Trials::prepare(const std::vector<std::size_t>& chosen) {
  if (plan_->build) build(chosen);
  if (plan_->quality) judge(chosen);
}

void Trials::check_kind(const analysis::Summary& summary, std::size_t testbed) {
  const auto found = summary.recording.properties.find(facts::kCpu);
  const std::string name = found != summary.recording.properties.end()
                               ? report::cell_text(found->second, analysis::ColumnKind::kText)
                               : "an unnamed processor";
  if (!processor_) processor_ = {testbed, name};
  if (processor_->first == testbed || processor_->second == name) return;
  throw std::runtime_error(fmt::format(
      "{} has {}, but {} has {}. Only targets of one kind can share the work.",
      testbeds_[testbed].name(), name, testbeds_[processor_->first].name(), processor_->second));
}

Trials::Measurement Trials::measure(const Task& task, const std::string& what, std::size_t workload,
                                    const std::string& level) {
  constexpr std::size_t kMaxTries = 3;
  // Stop retrying after this many disturbed measurements in a row: on a testbed that stays busy,
  // retries would only triple the time.
  constexpr std::size_t kMaxInVain = 3;
  const harness::Metric& objective = *plan_->objective;
  Measurement taken;
  harness::Disturbance disturbance;
  std::size_t tries_read = 0;
  const auto read = [&](const Run& run) {
    taken.summary =
        run.failure.empty() ? harness::summary_of(run.files.trace()) : analysis::Summary();
    disturbance = harness::Disturbance(taken.summary, plan_->conditions.cool_to_c.has_value());
    taken.excess = disturbance.excess_in(objective.name);
    tries_read = run.tries;
  };
  const auto wants_another_try = [&](const Run& run) {
    read(run);
    const std::lock_guard guard(lock_);
    return taken.excess > 0 && run.tries < kMaxTries &&
           disturbed_in_a_row_[task.testbed] < kMaxInVain;
  };
  const Program& program = plan_->program_of((*variants_)[task.variant].setting);
  taken.run = run_once(key_of(task, what), task, command_at(task, program.command, workload), level,
                       plan_->conditions, wants_another_try);
  if (tries_read != taken.run.tries) read(taken.run);
  taken.cost = objective.read(taken.summary);

  const std::lock_guard guard(lock_);
  runs_ += taken.run.tries;
  disturbed_in_a_row_[task.testbed] = taken.excess > 0 ? disturbed_in_a_row_[task.testbed] + 1 : 0;
  if (taken.excess > 0) disturbances_.push_back(disturbance.cause());
  return taken;
}

std::optional<Timing> Trials::time_once(const Task& task, const std::string& round) {
  Variant& variant = (*variants_)[task.variant];
  double sum = 0;
  double excess_sum = 0;
  double weights = 0;
  for (std::size_t workload = 0; workload < plan_->workloads.size(); ++workload) {
    const std::string what =
        plan_->workloads.size() > 1 ? fmt::format("{}-workload{}", round, workload + 1) : round;
    const auto [run, summary, cost, excess] = measure(task, what, workload, "phase");
    const std::lock_guard guard(lock_);
    if (!cost) {
      fail(task.variant, run.failure.empty() ? plan_->objective->why_missing : "it " + run.failure,
           run.files);
      return std::nullopt;
    }
    check_kind(summary, task.testbed);
    sum += plan_->workloads[workload].weight * *cost;
    excess_sum += plan_->workloads[workload].weight * *cost * excess;
    weights += plan_->workloads[workload].weight;
    if (workload == 0) variant.first_workload_costs.push_back(*cost);
    variant.provenance = harness::Provenance(summary);
    variant.memory_bytes = std::max(variant.memory_bytes, summary.memory.peak_bytes);
    if (plan_->max_memory_bytes && variant.memory_bytes > plan_->max_memory_bytes &&
        variant.is_eligible()) {
      variant.outcome = Outcome::kRejected;
      variant.reason =
          fmt::format("its peak memory, {:.0f} MiB, is above the cap of {:.0f} MiB",
                      *variant.memory_bytes / (1 << 20), *plan_->max_memory_bytes / (1 << 20));
    }
  }
  return Timing{task.variant, task.testbed, sum / weights, excess_sum / sum};
}

std::vector<Timing> Trials::time(const std::vector<Task>& tasks, const std::string& round) {
  std::vector<std::optional<Timing>> outcomes(tasks.size());
  side_by_side(tasks,
               [&](const Task& task) { outcomes[&task - tasks.data()] = time_once(task, round); });
  std::vector<Timing> timings;
  for (const std::optional<Timing>& outcome : outcomes) {
    if (outcome) timings.push_back(*outcome);
  }
  return timings;
}

Breakdowns Trials::explain(const std::vector<std::size_t>& chosen) {
  const harness::Metric& objective = *plan_->objective;
  const bool is_of_prompt = objective.name == "prefill" || objective.name == "first-token";
  Breakdowns breakdowns;
  progress_->begin("Explaining run", chosen.size());
  side_by_side(dealt(chosen), [&](const Task& task) {
    const auto [run, summary, cost, excess] = measure(task, "kernels", 0, "kernel");
    const std::lock_guard guard(lock_);
    if (!cost) return;
    // This one run may be faster or slower as a whole than the variant usually is.
    const double scale =
        is_of_prompt || objective.name == "decode"
            ? stats::median((*variants_)[task.variant].first_workload_costs) / *cost
            : 1;
    breakdowns[task.variant] =
        breakdown_of(summary, is_of_prompt ? analysis::kPrefill : analysis::kDecode, scale);
  });
  return breakdowns;
}

}  // namespace lmprof::tune
