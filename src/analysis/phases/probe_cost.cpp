// Measures what timing ops cost, by comparing each timed step with its "untouched" neighbours,
// whose ops were not timed.
#include "analysis/phases/probe_cost.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "stats/quantiles.h"

namespace lmprof::analysis {
namespace {

// No way of timing an op takes this long. A larger difference has another cause.
constexpr double kMaxNsAnOp = 50'000;

// A difference of fewer standard deviations than this may be noise.
constexpr double kDeviationsToStandOut = 3;
constexpr std::size_t kNeighbours = 4;  // on each side

struct TimedStep {
  Phase* phase;
  std::optional<double> untouched_ns;  // the mean time of its untouched neighbours
  double noise_ns = 0;                 // the standard deviation of a step from that mean
};

double own_ns(const Phase& phase) { return phase.total_ms() * kNsPerMs; }

// The untouched steps of one kind and size, in order.
class UntouchedSteps {
 public:
  void add(double ns) { sums_.push_back(sums_.back() + ns); }

  // Of the nearest that come before the place `from`, and from `to` on.
  std::optional<double> mean_around(std::size_t from, std::size_t to) const {
    const std::size_t first = from - std::min(from, kNeighbours);
    const std::size_t last = std::min(size(), to + kNeighbours);
    const std::size_t count = from - first + last - to;
    if (count == 0) return std::nullopt;
    return (sums_[from] - sums_[first] + sums_[last] - sums_[to]) / static_cast<double>(count);
  }

  // Compares each with its own neighbours, as a timed step is.
  double noise_ns() const {
    constexpr double kDeviationsInMedianDistance = 1.4826;
    constexpr std::size_t kEnough = 1000;
    constexpr double kUsualShare = 0.05;  // for when they are too few to tell
    if (size() < kNeighbours) return kUsualShare * mean_around(0, 0).value_or(0);
    std::vector<double> distances;
    for (std::size_t place = 0; place < size(); place += 1 + size() / kEnough) {
      const double ns = sums_[place + 1] - sums_[place];
      distances.push_back(std::abs(ns - mean_around(place, place + 1).value_or(ns)));
    }
    return kDeviationsInMedianDistance * stats::median(std::move(distances));
  }

 private:
  std::size_t size() const { return sums_.size() - 1; }

  std::vector<double> sums_ = {0};
};

// `alike` are the steps of one kind and size, in order. Adds the timed ones to `timed`.
void pair_with_neighbours(const std::vector<Phase*>& alike, std::vector<TimedStep>& timed) {
  UntouchedSteps untouched;
  for (const Phase* phase : alike) {
    if (phase->untouched) untouched.add(own_ns(*phase));
  }
  const double noise_ns = untouched.noise_ns();
  std::size_t before = 0;
  for (Phase* phase : alike) {
    before += phase->untouched ? 1 : 0;
    if (!phase->untouched && phase->ops > 0)
      timed.push_back({phase, untouched.mean_around(before, before), noise_ns});
  }
}

// What timing one op seems to have cost, in each of a context's timed steps.
struct CostsOfAnOp {
  std::vector<double> costs_ns;
  std::vector<double> noises_ns;

  // 0 if it can't be told from the noise, which would otherwise be reported as lmprof's cost.
  double typical_ns() {
    constexpr double kErrorOfMedianOverMean = 1.2533;
    // This takes the lower of two middle values and not their mean. A short run has just two, and
    // its first step is often slow for other reasons.
    const auto middle = costs_ns.begin() + (std::ssize(costs_ns) - 1) / 2;
    std::ranges::nth_element(costs_ns, middle);
    const double error_ns = kErrorOfMedianOverMean * stats::median(noises_ns) /
                            std::sqrt(static_cast<double>(costs_ns.size()));
    return *middle > kDeviationsToStandOut * error_ns ? std::min(*middle, kMaxNsAnOp) : 0;
  }
};

// A step's own excess is used only where the cost stands out in a single step. Elsewhere that would
// take the noise out of the slow steps, and leave it in the quick ones.
double cost_of(const TimedStep& step, double ns_an_op) {
  const double expected_ns = ns_an_op * step.phase->ops;
  if (step.untouched_ns && expected_ns > kDeviationsToStandOut * step.noise_ns) {
    const double excess_ns = own_ns(*step.phase) - *step.untouched_ns;
    if (excess_ns <= std::max(3 * expected_ns, *step.untouched_ns / 4))
      return std::max(0.0, excess_ns);
  }
  return std::min(expected_ns, own_ns(*step.phase) / 2);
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

  std::map<trace::ContextId, CostsOfAnOp> measured;
  for (const auto& [phase, untouched_ns, noise_ns] : timed) {
    if (!untouched_ns || !phase->is_evaluation()) continue;
    CostsOfAnOp& costs = measured[phase->context];
    costs.costs_ns.push_back((own_ns(*phase) - *untouched_ns) / phase->ops);
    costs.noises_ns.push_back(noise_ns / phase->ops);
  }
  std::map<trace::ContextId, double> ns_an_op;
  for (auto& [context, costs] : measured) ns_an_op[context] = costs.typical_ns();
  for (const TimedStep& step : timed) {
    if (const auto cost = ns_an_op.find(step.phase->context); cost != ns_an_op.end())
      step.phase->probe_ns = cost_of(step, cost->second);
  }
}

}  // namespace lmprof::analysis
