// Finds the timed steps that stalled, as when a thread lost its core for a moment. At --level auto
// one timed step may stand for hundreds, and the op that it stalled in would then seem to be among
// the longest.
//
// A step has stalled if it, or one kind of op in it, took far longer than in the timed steps of its
// size on both sides. So a slowdown that lasts is no stall.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <tuple>
#include <unordered_map>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

class StepStalls {
 public:
  explicit StepStalls(const trace::Definitions& defined) : defined_(&defined) {}

  // Takes each phase as it ends, and sets its `is_compared` and `awaits_verdict`. Returns an
  // earlier step that can now be judged, or 0. That is two steps back, since a GPU's kernels come
  // late.
  trace::PhaseId add_end(Phase& step);
  // For the kernels of a step that `is_compared`.
  void add(const trace::GraphRun& run, double ms_per_tick);
  void add(const trace::KernelSpan& span, double ms);

  // Ask once, of a step that `awaits_verdict`. It goes by the neighbours that have come so far.
  bool has_stalled(trace::PhaseId id);
  // No more kernels will be added to the step.
  void close(trace::PhaseId id) { open_.erase(id); }

 private:
  // Any further kinds of op share these sums, so that a step takes a fixed time to compare.
  static constexpr std::size_t kKindsOfOp = 128;
  struct Step {
    trace::PhaseId id = 0;
    double ms = 0;
    double depth = 0;
    std::array<double, kKindsOfOp> ms_by_op{};
    std::shared_ptr<Step> before;  // until it is judged
    std::weak_ptr<Step> after;
  };

  double& sum_of(trace::KernelId kernel, Step& step);

  const trace::Definitions* defined_;
  std::unordered_map<trace::PhaseId, std::shared_ptr<Step>> open_;
  std::map<std::tuple<trace::ContextId, trace::StringId, std::uint32_t>, std::shared_ptr<Step>>
      last_of_size_;
  std::unordered_map<trace::StringId, std::uint8_t> kind_by_op_;
  std::vector<std::optional<std::uint8_t>> kind_by_kernel_;
};

}  // namespace lmprof::analysis
