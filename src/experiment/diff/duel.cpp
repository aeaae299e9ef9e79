#include "experiment/diff/duel.h"

#include <fmt/format.h>

#include "experiment/lab/metrics.h"

namespace lmprof::diff {
namespace {

constexpr std::size_t kFewestPairs = 3;
constexpr std::size_t kMostPairs = 256;

class Runner {
 public:
  Runner(const Duel& duel, const std::string& own_name)
      : duel_(&duel),
        commands_{lab::parse_command(duel.base), lab::parse_command(duel.now)},
        site_(duel.target, commands_[0], own_name),
        journal_(
            duel.keeping, "diff",
            fmt::format("{}\n{}\n{} {} {}", commands_[0].typed(), commands_[1].typed(),
                        site_.name(), duel.level, duel.conditions.text()),
            [this] { return lab::stamps_of({&site_}, commands_); }, progress_) {}

  Comparison run(const Question& question) {
    progress_.begin("Run", 0, duel_->budget_s);
    // The first run of a program also reads its libraries, and may compile shaders.
    for (const bool is_new : {false, true}) {
      run_once(is_new ? "first-new" : "first-base", is_new);
      journal_.forget_outputs();
    }
    std::vector<Sample> samples;
    bool is_clear = false;
    for (std::size_t pair = 1; !is_clear && has_time_for(pair); ++pair) {
      // Each side goes first in turn, so that a steady drift favours neither.
      for (const bool is_new : {pair % 2 == 0, pair % 2 != 0}) {
        const lab::RunFiles files =
            run_once(fmt::format("{}/{:03}", is_new ? "new" : "base", pair), is_new);
        samples.push_back(sample_of(lab::summary_of(files.trace()), files.trace(), is_new,
                                    duel_->conditions.cool_to_c.has_value()));
      }
      const Change change = headline_of(samples, question, stats::Looks::kRepeatedly);
      so_far_ = pair >= kFewestPairs ? "so far " + lab::percent_text(change.percent) : "";
      is_clear = stats::is_time_to_look(pair) && is_answered(change, question);
    }
    Comparison comparison = compare(samples, question, stats::Looks::kRepeatedly);
    if (comparison.headline.verdict == stats::Verdict::kInconclusive) {
      comparison.notes.push_back(
          fmt::format("It stopped after {}. A larger --budget, or a quieter machine, narrows the "
                      "interval.",
                      lab::duration_text(spent_s_)));
    }
    journal_.close();
    progress_.say("The traces are in " + journal_.folder().string() + ".");
    return comparison;
  }

 private:
  // A gate also needs to know on which side of its limit the change lies.
  static bool is_answered(const Change& change, const Question& question) {
    if (!question.fail_above_percent) return change.verdict != stats::Verdict::kInconclusive;
    const stats::Shift::Bounds bounds = change.percent.bounds.value_or(stats::Shift::Bounds());
    return bounds.low > *question.fail_above_percent || bounds.high < *question.fail_above_percent;
  }

  bool has_time_for(std::size_t pair) const {
    return pair <= kFewestPairs ||
           (pair <= kMostPairs &&
            spent_s_ + spent_s_ / static_cast<double>(pair) <= duel_->budget_s);
  }

  lab::RunFiles run_once(const std::string& key, bool is_new) {
    lab::RunFiles files = journal_.files(key);
    std::optional<lab::Journal::Entry> entry = journal_.find(key);
    if (!entry || !std::filesystem::exists(files.trace())) {
      progress_.show(so_far_);
      const auto begin = std::chrono::steady_clock::now();
      const std::string failure = lab::record_run(site_, commands_[is_new ? 1 : 0], duel_->level,
                                                  duel_->conditions, files, progress_);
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

  const Duel* duel_;
  std::vector<lab::Command> commands_;
  lab::Progress progress_;
  lab::Site site_;
  lab::Journal journal_;
  double spent_s_ = 0;
  std::string so_far_;
};

}  // namespace

Comparison run_duel(const Duel& duel, const Question& question, const std::string& own_name) {
  return Runner(duel, own_name).run(question);
}

}  // namespace lmprof::diff
