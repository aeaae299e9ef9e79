// Estimates run-to-run noise from the scatter of the token and batch times within a single run.
#include "experiment/diff/scatter.h"

#include <cmath>
#include <map>
#include <numbers>

#include "experiment/diff/sample.h"
#include "experiment/harness/metrics.h"
#include "stats/averages.h"
#include "stats/estimate.h"

namespace lmprof::diff {
namespace {

constexpr double kUnknownReach = std::numbers::ln2;

// A run's tokens share the machine's state, so runs differ by far more than their tokens do. On a
// shared core, runs whose tokens agree within 3% were measured to lie 60% apart.
double reach_of_repeats(std::vector<double> times) {
  constexpr std::size_t kFewest = 3;
  constexpr double kLeastReach = 0.1;
  constexpr double kRunsOverTokens = 20;
  constexpr double kSharedCoreReach = 0.55;
  std::erase_if(times, [](double ms) { return !(ms > 0); });
  if (times.size() < kFewest) return kUnknownReach;
  for (double& time : times) time = std::log(time);
  const double mean = stats::mean(times);
  const auto degrees_of_freedom = static_cast<double>(times.size() - 1);
  double variance = 0;
  for (const double time : times) variance += (time - mean) * (time - mean) / degrees_of_freedom;
  const double scatter = std::sqrt(variance);
  return std::max(std::clamp(kRunsOverTokens * scatter, kLeastReach, kSharedCoreReach),
                  stats::student_t(degrees_of_freedom) * scatter);
}

double reach_of_tokens(const analysis::Summary& summary) {
  const analysis::Segment* main = harness::main_segment(summary);
  std::vector<double> times;
  for (const analysis::TokenRow& token : summary.tokens) {
    if (!token.is_first && (main == nullptr || token.segment == main->number))
      times.push_back(token.latency_ms);
  }
  return reach_of_repeats(std::move(times));
}

// Only batches of equal length are comparable, so use the most frequent length.
double reach_of_prompts(const analysis::Summary& summary) {
  std::map<std::uint64_t, std::vector<double>> by_length;
  std::vector<double> most;
  for (const analysis::BatchRow& batch : summary.batches) {
    if (batch.phase == analysis::kPrefill && batch.tokens)
      by_length[*batch.tokens].push_back(batch.total_ms);
  }
  for (const auto& [length, times] : by_length) {
    if (times.size() >= most.size()) most = times;
  }
  // A lone batch also pays for the first use of its code, which can triple a short one.
  constexpr double kShortMs = 100;
  if (most.size() == 1 && most.front() < kShortMs) return std::log(3);
  return reach_of_repeats(std::move(most));
}

}  // namespace

double reach_of_noise(const analysis::Summary& summary, const std::string& metric) {
  constexpr double kMemoryReach = 0.02;
  if (metric == "memory") return kMemoryReach;
  if (metric == analysis::kDecode || metric == "energy") return reach_of_tokens(summary);
  if (metric == analysis::kPrefill || metric == "first-token") return reach_of_prompts(summary);
  const auto ms_in = [&](const char* name) {
    const analysis::PhaseTotal* phase = summary.totals.phase(name);
    return phase != nullptr ? phase->total_ms : 0;
  };
  const double prefill_ms = ms_in(analysis::kPrefill);
  const double decode_ms = ms_in(analysis::kDecode);
  if (metric != kInference || prefill_ms + decode_ms <= 0) return kUnknownReach;
  return (prefill_ms * reach_of_prompts(summary) + decode_ms * reach_of_tokens(summary)) /
         (prefill_ms + decode_ms);
}

}  // namespace lmprof::diff
