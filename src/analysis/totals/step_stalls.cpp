// Compares each kind of op in a timed step with the same in the two before.
#include "analysis/totals/op_stalls.h"

#include <algorithm>
#include <utility>

#include "analysis/event_times.h"

namespace lmprof::analysis {

OpStalls::MsByOp OpStalls::add_up(std::span<const trace::Event> events) const {
  const trace::Definitions& defined = reader_->definitions();
  MsByOp ops;
  const auto add = [&](trace::KernelId id, double ms) {
    const trace::Kernel& kernel = defined[id];
    ops[kernel.op != trace::StringId{} ? kernel.op : kernel.name] += ms;
  };
  for (const trace::Event& event : events) {
    if (const auto* span = std::get_if<trace::KernelSpan>(&event))
      add(span->kernel, duration_ms(*reader_, *span));
    const auto* run = std::get_if<trace::GraphRun>(&event);
    if (run == nullptr || run->lane != 0) continue;
    const double ms_per_tick = time_of(*reader_, *run).ns_per_tick / kNsPerMs;
    const std::vector<trace::KernelId>& kernels = defined[run->graph].kernels;
    for (std::size_t place = 0; place < kernels.size(); ++place)
      add(kernels[place], static_cast<double>(run->durations[place]) * ms_per_tick);
  }
  return ops;
}

bool OpStalls::is_far_longer(const TimedStep& step, const TimedStep& before, double step_ms) {
  constexpr double kTimesLonger = 4;
  constexpr double kLeastShareOfStep = 0.02;
  // Attention takes longer the more tokens there are to attend to.
  const double growth = std::max(1.0, (step.depth + 1) / (before.depth + 1));
  return std::ranges::any_of(step.ops, [&](const auto& op) {
    const auto earlier = before.ops.find(op.first);
    // The reader leaves the times outside a --time window at zero.
    return earlier != before.ops.end() && earlier->second > 0 &&
           op.second > kTimesLonger * growth * earlier->second &&
           op.second - earlier->second > kLeastShareOfStep * step_ms;
  });
}

bool OpStalls::has_stall(const Phase& step, std::span<const trace::Event> events) {
  constexpr std::size_t kMostSizes = 1024;
  if (!step.has_timed_ops() || step.outcome != Outcome::kFinished) return false;
  if (last_of_size_.size() >= kMostSizes) last_of_size_.clear();
  const auto [entry, is_first] = last_of_size_.try_emplace({step.context, step.name, step.tokens});
  // Until a step of this size is left untouched, each stands for itself alone.
  if (!is_first && step.round == 0) return false;
  auto& [last, before_last] = entry->second;
  TimedStep now{add_up(events), step.mean_depth().value_or(0)};
  const bool has_stall =
      is_far_longer(now, last, step.total_ms()) || is_far_longer(now, before_last, step.total_ms());
  before_last = std::exchange(last, std::move(now));
  return has_stall;
}

}  // namespace lmprof::analysis
