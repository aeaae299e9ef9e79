// Narrows down a plan's variants by successive halving, correcting for differences between
// testbeds.
#include "experiment/tune/search.h"

#include <cmath>
#include <set>
#include <utility>

#include "stats/averages.h"
#include "stats/least_squares.h"

namespace lmprof::tune {
namespace {

// For each testbed, the logarithm of how much slower it is than the first.
std::vector<double> testbed_effects(const std::vector<Timing>& timings) {
  std::size_t testbeds = 1;
  std::map<std::size_t, const Timing*> latest;
  for (const Timing& timing : timings) testbeds = std::max(testbeds, timing.testbed + 1);
  std::vector<stats::Equation> equations = {{std::vector<double>(testbeds), 0}};
  equations[0].terms[0] = 1;
  for (const Timing& timing : timings) {
    const Timing* earlier = std::exchange(latest[timing.variant], &timing);
    if (earlier == nullptr || earlier->testbed == timing.testbed) continue;
    stats::Equation& equation = equations.emplace_back(
        stats::Equation{std::vector<double>(testbeds), std::log(timing.cost / earlier->cost)});
    equation.terms[timing.testbed] = 1;
    equation.terms[earlier->testbed] = -1;
  }
  return stats::least_squares(equations);
}

// The variant that combines each parameter's best choice, as judged over all the variants that have
// that choice. A single disturbed run therefore can't eliminate it.
std::optional<std::size_t> favourite(const std::vector<std::size_t>& running, const Costs& costs,
                                     const std::vector<Setting>& settings) {
  Setting best;
  for (std::size_t parameter = 0; parameter < settings.front().choices.size(); ++parameter) {
    Costs by_choice;
    for (const std::size_t variant : running)
      by_choice[settings[variant].choices[parameter]].push_back(stats::median(costs.at(variant)));
    std::vector<std::size_t> choices;
    for (const auto& [choice, values] : by_choice) choices.push_back(choice);
    best.choices.push_back(ranked(choices, by_choice).front());
  }
  const auto found = std::find_if(running.begin(), running.end(),
                                  [&](std::size_t variant) { return settings[variant] == best; });
  return found != running.end() ? std::optional(*found) : std::nullopt;
}

Costs costs_of_calmest(std::vector<Timing> timings, bool without_excess) {
  std::set<std::size_t> calm;
  for (const Timing& timing : timings) {
    if (timing.excess == 0) calm.insert(timing.variant);
  }
  std::erase_if(timings, [&](const Timing& timing) {
    return timing.excess > 0 && calm.contains(timing.variant);
  });
  const std::vector<double> effects = testbed_effects(timings);
  Costs costs;
  for (const Timing& timing : timings) {
    costs[timing.variant].push_back(timing.cost * (without_excess ? 1 - timing.excess : 1) /
                                    std::exp(effects[timing.testbed]));
  }
  return costs;
}

}  // namespace

Costs costs_by_variant(const std::vector<Timing>& timings) {
  return costs_of_calmest(timings, false);
}

std::vector<std::size_t> in_doubt(const std::vector<std::size_t>& rivals, std::size_t leader,
                                  const std::vector<Timing>& timings) {
  const Costs measured = costs_of_calmest(timings, false);
  const Costs least = costs_of_calmest(timings, true);
  std::vector<std::size_t> doubtful;
  for (const std::size_t rival : rivals) {
    if (rival != leader && least.at(rival) != measured.at(rival) &&
        stats::median(least.at(rival)) < stats::median(measured.at(leader)))
      doubtful.push_back(rival);
  }
  return doubtful;
}

std::vector<std::size_t> ranked(std::vector<std::size_t> variants, const Costs& costs) {
  std::sort(variants.begin(), variants.end(), [&](std::size_t left, std::size_t right) {
    return std::pair(stats::median(costs.at(left)), left) <
           std::pair(stats::median(costs.at(right)), right);
  });
  return variants;
}

std::size_t places_after(std::size_t rounds, std::size_t running) {
  const std::size_t share = rounds == 1 ? (running + 3) / 4 : (running + 1) / 2;
  return std::min(running, std::max(kFinalists, share));
}

std::vector<std::size_t> survivors(const std::vector<std::size_t>& running, std::size_t rounds,
                                   const Costs& costs, const std::vector<Setting>& settings) {
  if (running.empty()) return {};
  std::vector<std::size_t> kept = ranked(running, costs);
  kept.resize(places_after(rounds, kept.size()));
  if (rounds == 1) {
    const std::optional<std::size_t> extra = favourite(running, costs, settings);
    if (extra && std::find(kept.begin(), kept.end(), *extra) == kept.end()) kept.push_back(*extra);
    return kept;
  }
  // Other work only ever slows a run, so a variant that once kept up with the leader stays in.
  constexpr double kClearlyWorse = 1.05;
  const auto least = [&](std::size_t variant) {
    return *std::min_element(costs.at(variant).begin(), costs.at(variant).end());
  };
  const std::vector<double>& leader = costs.at(kept.front());
  if (rounds == 2) {
    const std::size_t quickest = *std::min_element(
        running.begin(), running.end(),
        [&](std::size_t left, std::size_t right) { return least(left) < least(right); });
    if (std::find(kept.begin(), kept.end(), quickest) == kept.end()) kept.push_back(quickest);
  }
  const double bar = kClearlyWorse * *std::max_element(leader.begin(), leader.end());
  std::erase_if(kept, [&](std::size_t variant) { return least(variant) > bar; });
  return kept;
}

}  // namespace lmprof::tune
