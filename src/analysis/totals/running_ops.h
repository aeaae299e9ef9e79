// The table of ops for a trace that is still being written. To keep its memory bounded, it adds the
// kernels of each op together as they come.
#pragma once

#include "analysis/totals/timed_steps.h"

namespace lmprof::analysis {

class RunningOps {
 public:
  explicit RunningOps(const trace::Definitions& defined) : defined_(&defined), kernels_(defined) {}

  // Takes some settled phases, and the kernels that ran in them.
  void add(std::span<const Phase* const> phases, const KernelTotals& kernels);
  // The ops so far, scaled up to all steps. `totals` needs only `by_kernel_phase`.
  std::vector<OpTotal> list(Totals totals) const;

 private:
  using OpName = std::pair<std::string, std::string>;  // the op and its back end

  trace::KernelId representative_of(trace::KernelId id, bool is_queueing);
  KernelTotals::Sums scaled_sums() const;
  void start_new_sample();

  const trace::Definitions* defined_;
  TimedSteps steps_;
  KernelTotals kernels_;
  KernelTotals::Sums earlier_sums_;  // already scaled, and no longer part of the two above
  std::set<OpName> named_ops_;       // all other ops are listed as "(other)"
  std::map<std::pair<OpName, bool>, trace::KernelId> representatives_;
};

}  // namespace lmprof::analysis
