// Builds tuning variants, checks their quality, times them and profiles their ops on the testbeds.
// Runs that are in the journal are not repeated. A failure is noted in its variant, and the other
// variants go on.
#pragma once

#include <deque>

#include "experiment/tune/breakdown.h"
#include "experiment/tune/search.h"
#include "experiment/tune/variant.h"

namespace lmprof::tune {

struct Task {
  std::size_t variant = 0;
  std::size_t testbed = 0;
};

class Trials {
 public:
  // Without targets, the trials run on this machine. Methods throw std::runtime_error if a testbed
  // fails.
  Trials(const Plan& plan, Variants& variants, const std::vector<std::string>& targets,
         const harness::StateOptions& state, const std::string& argv0, harness::Progress& progress);

  harness::Journal& journal() { return *journal_; }
  std::size_t testbed_count() const { return testbeds_.size(); }
  // How often the plan's command ran, including the runs restored from the journal.
  std::size_t runs() const { return runs_; }
  // The cause of each run's disturbance, for the runs that retrying did not get undisturbed.
  const std::vector<std::string>& disturbances() const { return disturbances_; }

  // Builds the chosen variants, and rejects those that miss the quality floor.
  void prepare(const std::vector<std::size_t>& chosen);
  // Times each task once on each workload, at the phase level. `round` distinguishes these runs
  // from other runs of the same tasks.
  std::vector<Timing> time(const std::vector<Task>& tasks, const std::string& round);
  // Runs each chosen variant at the kernel level, to split its time by op and layer.
  Breakdowns explain(const std::vector<std::size_t>& chosen);

  // The variant's command, as one would type it on the first testbed.
  harness::Command command_for(std::size_t variant) {
    return command_at({variant, 0}, plan_->program_of((*variants_)[variant].setting).command, 0);
  }

 private:
  struct Run {
    harness::RunFiles files;
    std::string failure;
    std::size_t tries = 1;
  };
  struct Measurement {
    Run run;
    analysis::Summary summary;
    std::optional<double> cost;
    double excess = 0;
  };

  void build(const std::vector<std::size_t>& chosen);
  void judge(const std::vector<std::size_t>& chosen);
  std::optional<Timing> time_once(const Task& task, const std::string& round);
  harness::Command command_at(const Task& task, const std::vector<std::string>& words,
                              std::size_t workload);
  std::string key_of(const Task& task, const std::string& what) const;
  Run run_once(const std::string& key, const Task& task, const harness::Command& command,
               const std::string& level, const harness::Conditions& conditions,
               const std::function<bool(const Run&)>& wants_another_try = {});
  Measurement measure(const Task& task, const std::string& what, std::size_t workload,
                      const std::string& level);
  std::vector<Task> dealt(const std::vector<std::size_t>& chosen) const;
  void side_by_side(const std::vector<Task>& tasks, const std::function<void(const Task&)>& work);
  void check_kind(const analysis::Summary& summary, std::size_t testbed);
  void fail(std::size_t variant, const std::string& reason, const harness::RunFiles& files);

  const Plan* plan_;
  Variants* variants_;
  harness::Progress* progress_;
  std::filesystem::path build_cache_;
  std::deque<harness::Testbed> testbeds_;
  std::optional<harness::Journal> journal_;
  std::recursive_mutex lock_;  // for what the testbeds' threads change
  std::size_t runs_ = 0;
  std::vector<std::string> disturbances_;
  std::map<std::size_t, std::size_t> disturbed_in_a_row_;  // by testbed
  std::optional<std::pair<std::size_t, std::string>>
      processor_;  // the first testbed measured, and its CPU's name
};

}  // namespace lmprof::tune
