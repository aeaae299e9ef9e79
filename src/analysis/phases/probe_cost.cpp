// Measures what timing ops cost, by comparing each timed step with its "untouched" neighbours,
// whose ops were not timed.
#include "analysis/phases/probe_cost.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace lmprof::analysis {
namespace {

// No way of timing an op takes this long. A larger difference has another cause.
constexpr double kMaxNsAnOp = 50'000;

struct TimedStep {
  Phase* phase;
  std::optional<double> untouched_ns;  // the mean time of its untouched neighbours
};

double own_ns(const Phase& phase) { return phase.total_ms() * kNsPerMs; }

// `alike` are the steps of one kind and size, in order. Adds the timed ones to `timed`.
void pair_with_neighbours(const std::vector<Phase*>& alike, std::vector<TimedStep>& timed) {
  constexpr std::size_t kNeighbours = 4;  // on each side
  std::vector<double> sums = {0};
  for (const Phase* phase : alike) {
    if (phase->untouched) sums.push_back(sums.back() + own_ns(*phase));
  }
  std::size_t before = 0;
  for (Phase* phase : alike) {
    before += phase->untouched ? 1 : 0;
    if (phase->untouched || phase->ops == 0) continue;
    const std::size_t first = before - std::min(before, kNeighbours);
    const std::size_t last = std::min(sums.size() - 1, before + kNeighbours);
    timed.push_back({phase});
    if (last > first)
      timed.back().untouched_ns = (sums[last] - sums[first]) / static_cast<double>(last - first);
  }
}

}  // namespace

void take_out_probe_cost(Phases& phases) {
  if (std::ranges::none_of(phases, &Phase::untouched)) return;
  std::map<std::tuple<trace::ContextId, trace::StringId, bool, std::uint32_t>, std::vector<Phase*>>
      kinds;
  for (Phase& phase : phases) {
    phase.probe_ns = 0;
    if (phase.is_settled && phase.outcome == Outcome::kFinished)
      kinds[{phase.context, phase.name, phase.is_evaluation(), phase.tokens}].push_back(&phase);
  }
  std::vector<TimedStep> timed;
  for (const auto& [kind, alike] : kinds) pair_with_neighbours(alike, timed);

  std::map<trace::ContextId, std::vector<double>> measured;
  for (const auto& [phase, untouched_ns] : timed) {
    if (untouched_ns && phase->is_evaluation())
      measured[phase->context].push_back((own_ns(*phase) - *untouched_ns) / phase->ops);
  }
  std::map<trace::ContextId, double> ns_an_op;
  for (auto& [context, costs] : measured) {
    // This takes the lower of two middle values and not their mean. A short run has just two, and
    // its first step is often slow for other reasons.
    const auto middle = costs.begin() + (std::ssize(costs) - 1) / 2;
    std::ranges::nth_element(costs, middle);
    ns_an_op[context] = std::clamp(*middle, 0.0, kMaxNsAnOp);
  }

  for (const auto& [phase, untouched_ns] : timed) {
    const auto cost = ns_an_op.find(phase->context);
    if (cost == ns_an_op.end()) continue;
    const double expected_ns = cost->second * phase->ops;
    const double excess_ns = own_ns(*phase) - untouched_ns.value_or(0);
    const bool is_like_the_others =
        untouched_ns && excess_ns <= std::max(3 * expected_ns, *untouched_ns / 4);
    phase->probe_ns =
        is_like_the_others ? std::max(0.0, excess_ns) : std::min(expected_ns, own_ns(*phase) / 2);
  }
}

}  // namespace lmprof::analysis
