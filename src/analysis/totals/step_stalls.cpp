// Adds up each kind of op in the timed steps, and compares each step with its neighbours.
#include "analysis/totals/step_stalls.h"

#include <algorithm>
#include <utility>

namespace lmprof::analysis {

trace::PhaseId StepStalls::add_end(Phase& step) {
  constexpr std::size_t kMostSizes = 1024;
  if (!step.has_timed_ops() || step.is_thinned || step.outcome != Outcome::kFinished) return 0;
  if (last_of_size_.size() >= kMostSizes) last_of_size_.clear();
  std::shared_ptr<Step>& last = last_of_size_[{step.context, step.name, step.tokens}];
  // Until a step of this size is left untouched, each stands for itself alone.
  if (last && step.round == 0) return 0;
  const auto added = std::make_shared<Step>(Step{.id = step.id,
                                                 .ms = step.total_ms(),
                                                 .depth = step.mean_depth().value_or(0),
                                                 .before = last});
  open_[step.id] = last = added;
  step.is_compared = true;
  step.awaits_verdict = step.round > 0;
  if (!added->before) return 0;
  added->before->after = added;
  return added->before->before ? added->before->before->id : 0;
}

double& StepStalls::sum_of(trace::KernelId kernel, Step& step) {
  const auto place = static_cast<std::size_t>(kernel);
  if (place >= kind_by_kernel_.size()) kind_by_kernel_.resize(place + 1);
  std::optional<std::uint8_t>& kind = kind_by_kernel_[place];
  if (!kind) [[unlikely]] {
    const trace::Kernel& named = (*defined_)[kernel];
    const auto next = static_cast<std::uint8_t>(kind_by_op_.size() % kKindsOfOp);
    kind = kind_by_op_.try_emplace(named.op != trace::StringId{} ? named.op : named.name, next)
               .first->second;
  }
  return step.ms_by_op[*kind];
}

void StepStalls::add(const trace::GraphRun& run, double ms_per_tick) {
  Step& step = *open_.at(run.phase);
  const std::vector<trace::KernelId>& kernels = (*defined_)[run.graph].kernels;
  for (std::size_t place = 0; place < kernels.size(); ++place)
    sum_of(kernels[place], step) += static_cast<double>(run.durations[place]) * ms_per_tick;
}

void StepStalls::add(const trace::KernelSpan& span, double ms) {
  sum_of(span.kernel, *open_.at(span.phase)) += ms;
}

bool StepStalls::has_stalled(trace::PhaseId id) {
  constexpr double kStepTimesLonger = 2;
  constexpr double kOpTimesLonger = 4;
  constexpr double kLeastShareOfStep = 0.02;
  Step& step = *open_.at(id);
  const std::shared_ptr<const Step> before = std::exchange(step.before, nullptr);
  const std::shared_ptr<const Step> after = step.after.lock();
  if (!before && !after) return false;
  // Where there is only one neighbour, it stands for both.
  const Step& one = before ? *before : *after;
  const Step& other = after ? *after : *before;
  if (step.ms > kStepTimesLonger * std::max(one.ms, other.ms)) return true;

  // Attention takes longer the more tokens there are to attend to.
  const double growth = std::max(1.0, (step.depth + 1) / (std::max(one.depth, other.depth) + 1));
  for (std::size_t kind = 0; kind < kKindsOfOp; ++kind) {
    const double usual_ms = growth * std::max(one.ms_by_op[kind], other.ms_by_op[kind]);
    const double ms = step.ms_by_op[kind];
    if (usual_ms > 0 && ms > kOpTimesLonger * usual_ms &&
        ms - usual_ms > kLeastShareOfStep * step.ms)
      return true;
  }
  return false;
}

}  // namespace lmprof::analysis
