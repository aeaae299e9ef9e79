// Names the functions behind the time that is in no op, for the overview.
//
// A stack's innermost function is often `malloc`, and its outermost is always `main`. Neither says
// what the program was doing. So a sample counts for the first function that leaves the chain of
// calls by which the program reaches its model. That is the step of its loop, such as retrieval or
// sampling, with all that the step calls.
#pragma once

#include <set>

#include "analysis/samples/joined_samples.h"

namespace lmprof::analysis {

class HostWorkFinder {
 public:
  HostWorkFinder(const Stacks& stacks, const Phases& phases, const Filter& filter,
                 const trace::Definitions& defined);

  // Any sample of a thread that is no worker.
  void add_to_whole(double ms) { whole_ms_ += ms; }
  // A sample that is in no op. In an evaluation, it must be of a step whose ops were timed.
  void add(const std::optional<std::string>& phase, std::uint32_t node, double ms);
  // A sample of the evaluating thread's sleep, outside phases.
  void add_wait(std::uint32_t node, double ms) { count(waits_[node], ms); }
  // A sample outside phases, of a process whose engine has begun.
  void add_own_work(std::uint32_t node, double ns, double ms, double elapsed_ms);

  std::vector<HostWork> finish(const Profile& profile, double wall_ms) const;
  // Sets the profile's `own_work_ms`, `own_time_ms`, `own_work` and `asleep_ms`.
  void name_own_work(Profile& profile, double wall_ms) const;

 private:
  struct Tally {
    std::uint64_t samples = 0;
    double ms = 0;
  };
  using ByNode = std::map<std::uint32_t, Tally>;
  struct OwnWork {
    Tally tally;
    double elapsed_ms = 0;
  };
  struct Evaluations {
    double total_ms = 0;
    double timed_ms = 0;
  };

  static void count(Tally& tally, double ms) { tally = {tally.samples + 1, tally.ms + ms}; }
  std::vector<HostWork::Share> waits(const Profile& profile, const std::set<std::uint32_t>& way,
                                     double wall_ms) const;
  std::set<std::uint32_t> way_to_model(const Profile& profile) const;
  static std::optional<std::string> main_callee(const Profile& profile, std::uint32_t function,
                                                const ByNode& stacks);

  const Stacks* stacks_;
  double whole_ms_ = 0;
  std::map<std::string, Evaluations> evaluations_;  // by phase
  std::map<std::optional<std::string>, ByNode> by_phase_ = {{std::nullopt, {}}};
  ByNode waits_;
  std::map<std::pair<std::uint32_t, bool>, OwnWork> own_work_;  // by node, and whether under way
};

}  // namespace lmprof::analysis
