// Splits a variant's time per token by op, layer and part, and finds the fastest variant in each.
#include "experiment/tune/breakdown.h"

#include "experiment/harness/metrics.h"
#include "experiment/harness/provenance.h"

namespace lmprof::tune {
namespace {

constexpr double kTie = 0.97;

// By the rule of `diff`: an engine that lacks the part has fused it into another.
bool is_won(const Contest& contest, const Breakdowns& breakdowns) {
  if (harness::is_unassigned(contest.part) || contest.ms.size() < 2) return false;
  const Breakdown& best = breakdowns.at(contest.best);
  return std::ranges::all_of(breakdowns, [&](const auto& entry) {
    const Breakdown& rival = entry.second;
    if (rival.engine == best.engine || rival.parts.empty()) return true;
    const double most_ms =
        best.parts.at(contest.part) + harness::doubtful_ms(best.parts, rival.parts, contest.part);
    return rival.parts.contains(contest.part) && kTie * most_ms <= rival.parts.at(contest.part);
  });
}

}  // namespace

Breakdown breakdown_of(const analysis::Summary& summary, const std::string& phase, double scale) {
  Breakdown breakdown;
  for (const analysis::Finding& finding : summary.findings)
    breakdown.findings.push_back(finding.title + ". " + finding.advice);
  breakdown.engine = harness::Provenance(summary).engine_name;
  for (const auto& [part, ms] : harness::part_times_of(summary, phase))
    breakdown.parts[part] = scale * ms;
  const double tokens = harness::tokens_of(summary.totals, phase);
  if (tokens == 0 || summary.recording.lost_events > 0) return breakdown;
  for (const analysis::KernelTotal& kernel : summary.totals.kernels) {
    if (kernel.phase != phase || kernel.is_queueing) continue;
    breakdown.ops[kernel.op.value_or(kernel.name)] += scale * kernel.total_ms / tokens;
    if (kernel.layer) breakdown.layers[*kernel.layer] += scale * kernel.total_ms / tokens;
  }
  if (const analysis::PhaseTotal* sampling = summary.totals.phase(analysis::kSampling);
      phase == analysis::kDecode && sampling != nullptr && sampling->tokens > 0)
    breakdown.ops[sampling->name] =
        scale * sampling->total_ms / static_cast<double>(sampling->tokens);
  return breakdown;
}

std::vector<Contest> contests_of(const Breakdowns& breakdowns, std::size_t winner) {
  constexpr std::size_t kMaxOps = 8;
  std::map<std::string, Contest> ops;
  std::map<std::int32_t, Contest> layers;
  const bool is_between_engines = std::ranges::any_of(breakdowns, [&](const auto& entry) {
    return entry.second.engine != breakdowns.begin()->second.engine;
  });
  for (const auto& [variant, breakdown] : breakdowns) {
    if (is_between_engines) {
      for (const auto& [part, ms] : breakdown.parts)
        ops.try_emplace(part, Contest{.part = part}).first->second.ms[variant] = ms;
      continue;
    }
    for (const auto& [op, ms] : breakdown.ops)
      ops.try_emplace(op, Contest{op}).first->second.ms[variant] = ms;
    for (const auto& [layer, ms] : breakdown.layers)
      layers.try_emplace(layer, Contest{"", layer}).first->second.ms[variant] = ms;
  }
  const auto by_time = [](const auto& left, const auto& right) {
    return left.second < right.second;
  };
  const auto longest = [&](const Contest& contest) {
    return std::max_element(contest.ms.begin(), contest.ms.end(), by_time)->second;
  };
  std::vector<Contest> contests;
  contests.reserve(ops.size() + layers.size());
  for (const auto& [op, contest] : ops) contests.push_back(contest);
  std::stable_sort(
      contests.begin(), contests.end(),
      [&](const Contest& left, const Contest& right) { return longest(left) > longest(right); });
  if (!is_between_engines) contests.resize(std::min(contests.size(), kMaxOps));
  for (const auto& [layer, contest] : layers) contests.push_back(contest);
  for (Contest& contest : contests) {
    const auto [variant, ms] = *std::min_element(contest.ms.begin(), contest.ms.end(), by_time);
    contest.best =
        contest.ms.contains(winner) && ms >= kTie * contest.ms[winner] ? winner : variant;
    contest.has_best = !is_between_engines || is_won(contest, breakdowns);
  }
  return contests;
}

}  // namespace lmprof::tune
