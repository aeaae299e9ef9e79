// Runs `lmprof diff --run`: records the two commands in pairs, and journals each run for resuming.
#include "experiment/diff/ab_test.h"

#include <fmt/format.h>

#include "experiment/harness/metrics.h"

namespace lmprof::diff {
namespace {

constexpr std::size_t kFewestPairs = 3;
constexpr std::size_t kMaxPairs = 256;

class Runner {
 public:
  Runner(const AbTest& ab_test, const std::string& argv0)
      : ab_test_(&ab_test),
        commands_{harness::parse_command(ab_test.base), harness::parse_command(ab_test.now)},
        testbed_(ab_test.target, commands_[0], argv0),
        journal_(
            ab_test.state, "diff",
            fmt::format("{}\n{}\n{} {} {}", commands_[0].typed(), commands_[1].typed(),
                        testbed_.name(), ab_test.level, ab_test.conditions.text()),
            [this] { return harness::stamps_of({&testbed_}, commands_); }, progress_) {}

  Comparison run(const Question& question) {
    progress_.begin("Run", 0, ab_test_->budget_s);
    // Warm up: a program's first run also reads its libraries, and may compile shaders.
    for (const bool is_new : {false, true}) {
      run_once(is_new ? "first-new" : "first-base", is_new);
      journal_.forget_outputs();
    }
    std::vector<Sample> samples;
    bool is_clear = false;
    for (std::size_t pair = 1; !is_clear && has_time_for(pair); ++pair) {
      // Each side goes first in turn, so that a steady drift favours neither.
      for (const bool is_new : {pair % 2 == 0, pair % 2 != 0}) {
        const harness::RunFiles files =
            run_once(fmt::format("{}/{:03}", is_new ? "new" : "base", pair), is_new);
        samples.push_back(sample_of(harness::summary_of(files.trace()), files.trace(), is_new,
                                    ab_test_->conditions.cool_to_c.has_value()));
      }
      const Change change = headline_of(samples, question, stats::Looks::kRepeatedly);
      so_far_ = pair >= kFewestPairs ? "so far " + harness::percent_text(change.percent) : "";
      is_clear = stats::is_time_to_look(pair) && is_answered(change, question);
    }
    Comparison comparison = compare(samples, question, stats::Looks::kRepeatedly);
    if (comparison.headline.verdict == stats::Verdict::kInconclusive) {
      comparison.notes.push_back(
          fmt::format("It stopped after {}. A larger --budget, or a quieter machine, narrows the "
                      "interval.",
                      harness::duration_text(spent_s_)));
    }
    journal_.close();
    progress_.say("The traces are in " + journal_.folder().string() + ".");
    return comparison;
  }

 private:
  // With --fail-above, the interval must lie wholly on one side of the limit.
  static bool is_answered(const Change& change, const Question& question) {
    if (!question.fail_above_percent) return change.verdict != stats::Verdict::kInconclusive;
    const stats::Shift::Bounds bounds = change.percent.bounds.value_or(stats::Shift::Bounds());
    return bounds.low > *question.fail_above_percent || bounds.high < *question.fail_above_percent;
  }

  bool has_time_for(std::size_t pair) const {
    return pair <= kFewestPairs ||
           (pair <= kMaxPairs &&
            spent_s_ + spent_s_ / static_cast<double>(pair) <= ab_test_->budget_s);
  }

  harness::RunFiles run_once(const std::string& key, bool is_new) {
    harness::RunFiles files = journal_.files(key);
    std::optional<harness::Journal::Entry> entry = journal_.find(key);
    if (!entry || !std::filesystem::exists(files.trace())) {
      progress_.show(so_far_);
      const auto begin = std::chrono::steady_clock::now();
      const std::string failure =
          harness::record_run(testbed_, commands_[is_new ? 1 : 0], ab_test_->level,
                              ab_test_->conditions, files, progress_);
      if (!failure.empty()) {
        throw std::runtime_error(fmt::format("the {} command {}. {}", is_new ? "new" : "base",
                                             failure, files.log_text()));
      }
      const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - begin;
      entry = {{"seconds", fmt::format("{:.3f}", seconds.count())}};
      journal_.add(key, *entry);
    }
    progress_.advance();
    spent_s_ += std::stod(entry->at("seconds"));
    return files;
  }

  const AbTest* ab_test_;
  std::vector<harness::Command> commands_;
  harness::Progress progress_;
  harness::Testbed testbed_;
  harness::Journal journal_;
  double spent_s_ = 0;
  std::string so_far_;
};

}  // namespace

Comparison run_ab_test(const AbTest& ab_test, const Question& question, const std::string& argv0) {
  return Runner(ab_test, argv0).run(question);
}

}  // namespace lmprof::diff
