// The steps of `lmprof tune`: search in rounds, profile the finalists, try a mix of choices by
// layer, and confirm the winner against the baseline on fresh runs.
#include "experiment/tune/tuner.h"

#include <fmt/format.h>

#include <random>
#include <utility>

#include "experiment/harness/disturbance.h"
#include "experiment/tune/trade_off.h"
#include "experiment/tune/trials.h"
#include "report/wording.h"
#include "stats/averages.h"

namespace lmprof::tune {
namespace {

using Chosen = std::vector<std::size_t>;

constexpr std::size_t kBaseline = 0;
constexpr std::size_t kRoundsInDoubt = 2;

// std::shuffle differs between libraries, and a resumed search must repeat the original order.
Chosen shuffled(Chosen chosen, std::size_t seed) {
  std::mt19937 random(seed);
  for (std::size_t left = chosen.size(); left > 1; --left)
    std::swap(chosen[left - 1], chosen[random() % left]);
  return chosen;
}

Variants variants_of(const Plan& plan) {
  Variants variants;
  for (const Setting& setting : plan.settings()) variants.push_back({setting});
  return variants;
}

class Tuner {
 public:
  Tuner(const Plan& plan, const std::vector<std::string>& targets,
        const harness::StateOptions& state, const std::string& argv0)
      : result_{plan, variants_of(plan)},
        trials_(result_.plan, result_.variants, targets, state, argv0, progress_) {}

  Result run() {
    Chosen all(variants().size());
    std::iota(all.begin(), all.end(), 0);
    trials_.prepare(all);
    std::erase_if(all, [&](std::size_t variant) { return variants()[variant].has_failed(); });
    result_.exhaustive_runs = all.size() * plan().repeats * plan().workloads.size();
    Chosen finalists = search(all);
    if (!finalists.empty() && is_clear_leader(finalists.front(), all)) {
      explain(finalists);
      if (const std::optional<std::size_t> mix = better_mix(finalists.front()))
        finalists.insert(finalists.begin(), *mix);
      confirm(finalists);
    }
    result_.is_undecided |= !finalists.empty() && !is_clear_leader(finalists.front(), all);
    sum_up(finalists);
    return std::move(result_);
  }

 private:
  const Plan& plan() const { return result_.plan; }
  Variants& variants() { return result_.variants; }

  Chosen eligible(Chosen chosen) {
    std::erase_if(chosen, [&](std::size_t variant) { return !variants()[variant].is_eligible(); });
    return chosen;
  }

  bool is_clear_leader(std::size_t leader, const Chosen& all) {
    return in_doubt(eligible(all), leader, timings_).empty();
  }

  std::vector<Timing> time(const std::vector<Task>& tasks, const std::string& round) {
    std::vector<Timing> timings = trials_.time(tasks, round);
    timings_.insert(timings_.end(), timings.begin(), timings.end());
    return timings;
  }

  // Each round has a new order, so that drift favours no variant, and moves each variant on to
  // the next testbed.
  void run_round(Chosen running, std::size_t round) {
    std::size_t expected = 0;
    for (std::size_t later = round, count = running.size(); later <= plan().repeats; ++later)
      expected += std::exchange(count, places_after(later, count));
    progress_.expect(expected * plan().workloads.size());
    std::sort(running.begin(), running.end());
    std::vector<Task> tasks;
    Chosen places(running.size());
    std::iota(places.begin(), places.end(), 0);
    for (const std::size_t place : shuffled(places, round))
      tasks.push_back({running[place], (place + round) % trials_.testbed_count()});
    const std::vector<Timing> timings = time(tasks, fmt::format("round{}", round));
    if (round > 1 || timings.empty()) return;

    // Run one variant on every testbed, to measure how the testbeds differ.
    const Timing& link = *std::min_element(
        timings.begin(), timings.end(),
        [](const Timing& left, const Timing& right) { return left.cost < right.cost; });
    tasks.clear();
    for (std::size_t testbed = 0; testbed < trials_.testbed_count(); ++testbed) {
      if (testbed != link.testbed) tasks.push_back({link.variant, testbed});
    }
    time(tasks, "link");
  }

  // Gives the finalists, the best first.
  Chosen search(const Chosen& all) {
    progress_.begin("Run", 0);
    const std::vector<Setting> settings = plan().settings();
    Chosen running = all;
    for (std::size_t round = 1; round <= plan().repeats && (round == 1 || running.size() > 1);
         ++round) {
      run_round(running, round);
      const Costs costs = costs_by_variant(timings_);
      const Chosen ran = eligible(running);
      running = ranked(survivors(ran, round, costs, settings), costs);
      // In the first rounds, keep the variants that may trail only because they were disturbed, so
      // that a brief load can't leave the whole search undecided.
      if (round > kRoundsInDoubt || running.empty()) continue;
      for (const std::size_t variant : in_doubt(ran, running.front(), timings_)) {
        if (std::ranges::count(running, variant) == 0) running.push_back(variant);
      }
      running = ranked(running, costs);
    }
    // The best of the dropped variants fill the remaining places.
    for (const std::size_t variant : ranked(eligible(all), costs_by_variant(timings_))) {
      if (std::find(running.begin(), running.end(), variant) == running.end())
        running.push_back(variant);
    }
    running.resize(std::min(running.size(), kFinalists));
    return running;
  }

  // The winner with each other choice of the parameter that can be set layer by layer.
  Chosen layer_rivals(std::size_t winner) {
    Chosen rivals;
    for (std::size_t variant = 0; plan().per_layer && variant < variants().size(); ++variant) {
      Setting setting = variants()[variant].setting;
      setting.choices[plan().per_layer->parameter] =
          variants()[winner].setting.choices[plan().per_layer->parameter];
      if (setting == variants()[winner].setting) rivals.push_back(variant);
    }
    return rivals;
  }

  std::set<std::size_t> best_of_each_engine() {
    Chosen all(variants().size());
    std::iota(all.begin(), all.end(), 0);
    std::set<const Program*> programs;
    std::set<std::size_t> best;
    for (const std::size_t variant : ranked(eligible(all), costs_by_variant(timings_))) {
      if (programs.insert(&plan().program_of(variants()[variant].setting)).second)
        best.insert(variant);
    }
    return best;
  }

  void explain(const Chosen& finalists) {
    std::set<std::size_t> chosen(finalists.begin(), finalists.end());
    for (const std::size_t rival : layer_rivals(finalists.front())) chosen.insert(rival);
    chosen.insert(kBaseline);
    if (plan().programs.size() > 1) chosen.merge(best_of_each_engine());
    result_.breakdowns = trials_.explain({chosen.begin(), chosen.end()});
    result_.contests = contests_of(result_.breakdowns, finalists.front());
  }

  // Runs two variants in turn on one testbed. Returns nullopt if either fails.
  std::optional<stats::Shift> ab_test(std::size_t base, std::size_t rival,
                                      const std::string& stage) {
    progress_.begin(stage, 2 * plan().repeats * plan().workloads.size());
    std::vector<stats::Observation> runs;
    for (std::size_t pair = 1; pair <= plan().repeats; ++pair) {
      const std::vector<Task> tasks = {{pair % 2 == 0 ? rival : base},
                                       {pair % 2 == 0 ? base : rival}};
      for (const Timing& timing :
           time(tasks, fmt::format("duel{}v{}-pair{}", base + 1, rival + 1, pair)))
        runs.push_back({timing.cost, timing.variant == rival, timing.excess});
      if (runs.size() != 2 * pair) return std::nullopt;
    }
    return stats::percent_shift_of(runs, stats::Looks::kOnce);
  }

  // Each layer in which another choice is faster, with that choice. The greatest gain comes first.
  std::vector<std::pair<std::int32_t, std::size_t>> layer_gains(std::size_t winner) {
    Breakdowns rivals;
    for (const std::size_t rival : layer_rivals(winner)) {
      if (result_.breakdowns.contains(rival)) rivals[rival] = result_.breakdowns[rival];
    }
    std::multimap<double, std::pair<std::int32_t, std::size_t>> by_gain;
    for (const Contest& contest : contests_of(rivals, winner)) {
      if (!contest.layer || contest.best == winner || !contest.ms.contains(winner)) continue;
      by_gain.insert({contest.ms.at(contest.best) - contest.ms.at(winner),
                      {*contest.layer,
                       variants()[contest.best].setting.choices[plan().per_layer->parameter]}});
    }
    std::vector<std::pair<std::int32_t, std::size_t>> gains;
    gains.reserve(by_gain.size());
    for (const auto& [gain, change] : by_gain) gains.push_back(change);
    return gains;
  }

  // Builds the mix that changes as many of layer_gains' layers as the quality floor and the memory
  // cap allow, found by bisection.
  std::optional<std::size_t> widest_mix(std::size_t winner) {
    constexpr int kMaxTries = 4;
    const auto gains = layer_gains(winner);
    if (gains.empty())
      result_.notes.emplace_back(
          "No mix was built: in no layer was another choice seen to beat the best variant's.");
    std::optional<std::size_t> widest;
    std::size_t allowed = 0;
    std::size_t too_many = gains.size() + 1;
    for (int tries = 0; tries < kMaxTries && allowed + 1 < too_many; ++tries) {
      const std::size_t count = tries == 0 ? gains.size() : (allowed + too_many) / 2;
      const std::size_t mix = variants().size();
      variants().push_back({{variants()[winner].setting.choices,
                             {gains.begin(), gains.begin() + static_cast<std::ptrdiff_t>(count)}}});
      trials_.prepare({mix});
      progress_.begin("Mix run", plan().workloads.size());
      if (!variants()[mix].has_failed()) time({{mix}}, "round1");
      if (variants()[mix].has_failed()) break;
      (variants()[mix].is_eligible() ? allowed : too_many) = count;
      if (variants()[mix].is_eligible()) widest = mix;
    }
    return widest;
  }

  std::optional<std::size_t> better_mix(std::size_t winner) {
    const std::optional<std::size_t> mix = plan().per_layer ? widest_mix(winner) : std::nullopt;
    const std::optional<stats::Shift> change =
        mix ? ab_test(winner, *mix, "Mix run") : std::nullopt;
    if (!change) return std::nullopt;
    const bool is_better = change->bounds && change->bounds->high < 0;
    result_.notes.push_back(fmt::format("The mix, variant {}, came to {} against variant {}{}.",
                                        *mix + 1, harness::percent_text(*change), winner + 1,
                                        is_better ? "" : ", which is no clear gain"));
    return is_better ? mix : std::nullopt;
  }

  // The runs that selected the winner are biased in its favour, so its gain is measured on new
  // runs.
  void confirm(Chosen& finalists) {
    for (finalists = eligible(finalists); !finalists.empty(); finalists = eligible(finalists)) {
      const std::size_t winner = finalists.front();
      result_.gain.reset();
      if (winner == kBaseline || variants()[kBaseline].has_failed()) return;
      result_.gain = ab_test(kBaseline, winner, "Confirming run");
      if (!variants()[winner].is_eligible()) continue;
      if (!result_.gain || !variants()[kBaseline].is_eligible()) return;
      const std::optional<stats::Shift::Bounds>& extremes = result_.gain->extremes;
      result_.is_undecided = extremes && extremes->low < 0 && extremes->high >= 0;
      if (result_.is_undecided || result_.gain->value < 0) return;
      result_.notes.push_back(fmt::format(
          "Variant {} led the search, but on fresh runs it came to {} against the baseline.",
          winner + 1, harness::percent_text(*result_.gain)));
      std::erase(finalists, kBaseline);
      finalists.insert(finalists.begin(), kBaseline);
    }
    result_.gain.reset();
  }

  void note_disturbances() {
    if (result_.disturbed_runs == 0) return;
    result_.notes.insert(
        result_.notes.begin(),
        harness::disturbed_text(trials_.disturbances(), "run") +
            (result_.is_undecided
                 ? " Repeating did not help, and without that another variant might be the best. "
                   "Run the same command again on a quiet machine."
                 : " The time that may have been lost does not change which variant is the best."));
  }

  void sum_up(const Chosen& finalists) {
    for (const auto& [variant, costs] : costs_by_variant(timings_)) {
      variants()[variant].runs = costs.size();
      if (!variants()[variant].has_failed()) variants()[variant].cost = stats::median(costs);
    }
    if (plan().quality) weigh_quality(variants(), *plan().quality);
    for (const std::size_t variant : finalists) variants()[variant].outcome = Outcome::kFinalist;
    result_.runs = trials_.runs();
    result_.disturbed_runs = trials_.disturbances().size();
    result_.folder = trials_.journal().folder();
    if (!finalists.empty()) note_disturbances();
    // If there is no winner, the remedy lies outside the plan. Close the journal, so that the next
    // attempt runs everything again.
    if (finalists.empty() || result_.is_undecided) return trials_.journal().close();
    result_.best = finalists.front();
    variants()[finalists.front()].outcome = Outcome::kBest;
    result_.command = trials_.command_for(finalists.front()).typed();
  }

  Result result_;
  harness::Progress progress_;
  Trials trials_;
  std::vector<Timing> timings_;
};

}  // namespace

Result tune(const Plan& plan, const std::vector<std::string>& targets,
            const harness::StateOptions& state, const std::string& argv0) {
  return Tuner(plan, targets, state, argv0).run();
}

}  // namespace lmprof::tune
