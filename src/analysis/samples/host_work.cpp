// Groups the samples outside ops by the step of the program that they are in, and keeps the large.
#include "analysis/samples/host_work.h"

#include <algorithm>
#include <ranges>

#include "analysis/phases/by_kind.h"

namespace lmprof::analysis {
namespace {

// With fewer samples, chance could pick the function.
constexpr std::uint64_t kFewestHostSamples = 8;
constexpr std::uint64_t kFewestOwnSamples = 3;
// A function is weighed mainly against the program's CPU time, since a server's wall time may be
// mostly idle.
constexpr double kLeastShareOfCpu = 0.05;
constexpr double kLeastShareOfWall = 0.01;
constexpr std::size_t kMaxHostFunctions = 3;

// The outermost named function after the stack has left the way to the model, or else the
// innermost.
std::uint32_t step_of(const Profile& profile, const std::set<std::uint32_t>& way,
                      std::uint32_t leaf) {
  std::vector<std::uint32_t> functions = profile.stack_of(leaf);
  for (std::uint32_t& node : functions) node = profile.nodes[node].function;
  const auto is_on_way = [&](std::uint32_t function) { return way.contains(function); };
  // The way may start further in, where the model's stacks are too deep to be whole.
  const auto joins = std::find_if(functions.rbegin(), functions.rend(), is_on_way);
  const auto step = std::find_if(joins, functions.rend(), [&](std::uint32_t function) {
    return !is_on_way(function) && profile.functions[function].is_named;
  });
  return step != functions.rend() ? *step : functions.front();
}

// Whether the stack imports a module, loads a model or ends the process, or is lmprof's own.
// Loading between two uses of a model is no part of starting.
bool is_start_or_end(const Profile& profile, std::uint32_t leaf, bool is_under_way) {
  return std::ranges::any_of(profile.stack_of(leaf), [&](std::uint32_t node) {
    const std::string& name = profile.function_of(node).name;
    return name == kPythonImport || (name.ends_with("from_pretrained") && !is_under_way) ||
           name == "Py_FinalizeEx" || name == "exit" || name == trace::kProbeFunction;
  });
}

}  // namespace

HostWorkFinder::HostWorkFinder(const Stacks& stacks, const Phases& phases, const Filter& filter,
                               const trace::Definitions& defined)
    : stacks_(&stacks) {
  ByKind<Evaluations*> sums;
  for (const Phase& phase : phases) {
    if (!phase.is_evaluation() || phase.is_thinned || !is_in_range(phase, filter)) continue;
    Evaluations& sum = *sums.of(phase, [&] { return &evaluations_[label_of(phase, defined)]; });
    sum.total_ms += phase.total_ms();
    if (phase.has_timed_ops() && phase.ops > 0) sum.timed_ms += phase.total_ms();
  }
}

void HostWorkFinder::add(const std::optional<std::string>& phase, std::uint32_t node, double ms) {
  count(by_phase_[phase][node], ms);
}

void HostWorkFinder::add_own_work(std::uint32_t node, double ns, double ms, double elapsed_ms) {
  OwnWork& work = own_work_[{node, ns > stacks_->under_way.begin && ns < stacks_->under_way.end}];
  count(work.tally, ms);
  work.elapsed_ms += elapsed_ms;
}

// The functions that a tenth of the evaluations' samples lie under. A few samples are not enough: a
// Python stack may have been read just after the evaluation ended.
std::set<std::uint32_t> HostWorkFinder::way_to_model(const Profile& profile) const {
  std::vector<std::uint64_t> below(profile.nodes.size());
  for (const auto& [node, count] : stacks_->evaluation_samples) below[node] = count;
  for (std::size_t node = below.size() - 1; node > 0; --node)
    below[profile.nodes[node].caller] += below[node];
  std::set<std::uint32_t> way;
  for (std::size_t node = 1; node < below.size(); ++node) {
    if (10 * below[node] > below[0]) way.insert(profile.nodes[node].function);
  }
  return way;
}

// The innermost named function that more than half of the step's time is under. The step 0 is the
// whole program.
std::optional<std::string> HostWorkFinder::main_callee(const Profile& profile,
                                                       std::uint32_t function,
                                                       const ByNode& stacks) {
  std::map<std::uint32_t, std::pair<double, double>> callees;  // the time, and that times the depth
  double all_ms = 0;
  for (const auto& [leaf, tally] : stacks) {
    all_ms += tally.ms;
    const std::vector<std::uint32_t> stack = profile.stack_of(leaf);
    std::set<std::uint32_t> seen;
    for (const std::uint32_t node : std::views::reverse(stack)) {
      const std::uint32_t callee = profile.nodes[node].function;
      if ((seen.empty() && callee != function && function != 0) || !seen.insert(callee).second)
        continue;
      callees[callee].first += tally.ms;
      callees[callee].second += tally.ms * static_cast<double>(seen.size());
    }
  }
  std::uint32_t best = function;
  double deepest = 0;
  for (const auto& [callee, sums] : callees) {
    const double depth = sums.second / sums.first;
    if (sums.first <= all_ms / 2 || !profile.functions[callee].is_named || depth <= deepest)
      continue;
    best = callee;
    deepest = depth;
  }
  return best != function ? std::optional(profile.functions[best].name) : std::nullopt;
}

// A wait's samples carry its measured length, so few of them will do.
std::vector<HostWork::Share> HostWorkFinder::waits(const Profile& profile,
                                                   const std::set<std::uint32_t>& way,
                                                   double wall_ms) const {
  constexpr std::uint64_t kFewestSamples = 3;
  constexpr double kLeastShare = 0.05;
  std::map<std::uint32_t, ByNode> steps;
  for (const auto& [node, tally] : waits_) steps[step_of(profile, way, node)][node] = tally;
  std::vector<HostWork::Share> shares;
  for (const auto& [function, stacks] : steps) {
    Tally sum;
    for (const auto& [node, tally] : stacks) sum = {sum.samples + tally.samples, sum.ms + tally.ms};
    if (sum.samples < kFewestSamples || wall_ms <= 0 || sum.ms < kLeastShare * wall_ms) continue;
    shares.push_back({profile.functions[function].name, sum.ms, 100 * sum.ms / wall_ms,
                      main_callee(profile, function, stacks), true});
  }
  return shares;
}

void HostWorkFinder::name_own_work(Profile& profile, double wall_ms) const {
  for (const auto& [node, tally] : waits_) profile.asleep_ms += tally.ms;
  const std::set<std::uint32_t> way = way_to_model(profile);
  std::map<std::uint32_t, ByNode> steps;
  Tally all;
  double elapsed_ms = 0;
  for (const auto& [place, work] : own_work_) {
    const auto& [node, is_under_way] = place;
    const Tally& tally = work.tally;
    if (is_start_or_end(profile, node, is_under_way)) continue;
    Tally& sum = steps[step_of(profile, way, node)][node];
    sum = {sum.samples + tally.samples, sum.ms + tally.ms};
    all = {all.samples + tally.samples, all.ms + tally.ms};
    elapsed_ms += work.elapsed_ms;
  }
  // Samples come at a steady pace, so a few measure one stretch of work well.
  if (all.samples < kFewestOwnSamples || wall_ms <= 0) return;
  profile.own_work_ms = all.ms;
  profile.own_time_ms = elapsed_ms;
  for (const auto& [function, stacks] : steps) {
    double ms = 0;
    std::uint64_t samples = 0;
    for (const auto& [node, tally] : stacks) {
      ms += tally.ms;
      samples += tally.samples;
    }
    if (ms >= all.ms / 8 && samples >= kFewestOwnSamples)
      profile.own_work.push_back({profile.functions[function].name, ms, 100 * ms / wall_ms,
                                  main_callee(profile, function, stacks)});
  }
  // Without a way to the model, or with deep stacks, the steps may all be small.
  double named_ms = 0;
  for (const HostWork::Share& step : profile.own_work) named_ms += step.ms;
  if (named_ms < all.ms / 2) {
    ByNode stacks;
    for (auto& [function, own] : steps) stacks.merge(own);
    if (const std::optional<std::string> common = main_callee(profile, 0, stacks))
      profile.own_work = {{*common, all.ms, 100 * all.ms / wall_ms}};
  }
  std::ranges::stable_sort(profile.own_work, std::greater(), &HostWork::Share::ms);
  profile.own_work.resize(std::min(profile.own_work.size(), kMaxHostFunctions));
}

std::vector<HostWork> HostWorkFinder::finish(const Profile& profile, double wall_ms) const {
  const std::set<std::uint32_t> way = way_to_model(profile);
  std::vector<HostWork> all;
  for (const auto& [phase, nodes] : by_phase_) {
    const auto evaluations = phase ? evaluations_.find(*phase) : evaluations_.end();
    const bool is_evaluation =
        evaluations != evaluations_.end() && evaluations->second.timed_ms > 0;
    const double scale =
        is_evaluation ? evaluations->second.total_ms / evaluations->second.timed_ms : 1;
    std::map<std::uint32_t, ByNode> steps;
    for (const auto& [node, tally] : nodes)
      steps[is_evaluation ? profile.nodes[node].function : step_of(profile, way, node)][node] =
          tally;

    HostWork work{phase};
    if (!phase) work.functions = waits(profile, way, wall_ms);
    for (const auto& [function, stacks] : steps) {
      Tally sum;
      for (const auto& [node, tally] : stacks)
        sum = {sum.samples + tally.samples, sum.ms + tally.ms * scale};
      // The probe's cost has been taken out of the phases.
      if (sum.samples < kFewestHostSamples || wall_ms <= 0 ||
          sum.ms < std::max(kLeastShareOfCpu * whole_ms_, kLeastShareOfWall * wall_ms) ||
          profile.functions[function].name == trace::kProbeFunction)
        continue;
      work.functions.push_back({profile.functions[function].name, sum.ms, 100 * sum.ms / wall_ms,
                                main_callee(profile, function, stacks)});
    }
    std::ranges::stable_sort(work.functions, std::greater(), &HostWork::Share::ms);
    work.functions.resize(std::min(work.functions.size(), kMaxHostFunctions));
    if (!work.functions.empty()) all.push_back(std::move(work));
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const HostWork& work) { return work.functions[0].ms; });
  return all;
}

}  // namespace lmprof::analysis
