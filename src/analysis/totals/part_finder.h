// Gives each kernel its part of the model: by its names where they tell, and otherwise by its place
// in a step. A transformer's layer is a norm, attention between its projections, another norm and
// the MLP, and a step ends with the output head.
#pragma once

#include "analysis/totals/kernel_totals.h"
#include "trace/reader.h"

namespace lmprof::analysis {

// The kernels of the first steps of each context, in the order in which they ran.
using FirstSteps = std::map<trace::PhaseId, std::vector<trace::KernelId>>;

class FirstStepLog {
 public:
  explicit FirstStepLog(const trace::Definitions& defined) : defined_(&defined) {}

  void add(const trace::PhaseBegin& begin);
  void add(const trace::GraphRun& run);
  void add(const trace::KernelSpan& span);

  const FirstSteps& steps() const { return orders_; }

 private:
  std::vector<trace::KernelId>* order_of(trace::PhaseId phase);

  const trace::Definitions* defined_;
  std::map<std::pair<trace::ContextId, trace::StringId>, int> steps_kept_;
  FirstSteps orders_;
};

class PartFinder {
 public:
  PartFinder(const FirstSteps& steps, const trace::Definitions& defined)
      : steps_(&steps), defined_(&defined) {}

  // Sets each sum's `part`.
  void assign(KernelTotals::Sums& sums) const;
  // How often the kernels of each name run in one step. A name is absent if the first steps lack
  // it.
  std::map<trace::StringId, double> runs_in_a_step() const;

 private:
  // A kernel, whatever its batch's size: its name, node and op, and its first input's shape or
  // width.
  using Kind =
      std::tuple<trace::StringId, trace::StringId, trace::StringId, std::vector<std::uint64_t>>;
  Kind kind_of(const trace::Kernel& kernel) const;
  std::map<Kind, std::map<engines::Part, double>> runs_by_place() const;

  const FirstSteps* steps_;
  const trace::Definitions* defined_;
};

// Longest first. Needs by_kernel_phase of `totals`.
std::vector<PartTotal> list_parts(const KernelTotals::Sums& sums, std::optional<int> segment,
                                  const Totals& totals);

}  // namespace lmprof::analysis
