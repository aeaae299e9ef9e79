// The "tokens" stage of `lmprof validate`: measures overhead by comparing neighbouring tokens of
// one run, between which the hooks are switched on and off.
#include <array>

#include "abi/experiment.h"
#include "experiment/validate/stages.h"

namespace lmprof::validate {
namespace {

// The order of a round's four times. kOff and kControl are both unhooked tokens.
enum Side : std::size_t { kKernel, kPhase, kOff, kControl, kSides };

// The overhead of `side` over `base`. `first` is the index of the four times for `span`.
Overhead against(const std::vector<Result>& rounds, std::size_t first, Side side, Side base,
                 const char* level, const char* span) {
  std::vector<double> log_ratios;
  std::vector<double> base_ms;
  for (const Result& round : rounds) {
    const auto ns = [&](Side of) { return static_cast<double>(round.numbers[first + of]); };
    log_ratios.push_back(std::log(ns(side) / ns(base)));
    base_ms.push_back(ns(base) / analysis::kNsPerMs);
  }
  Overhead overhead = overhead_from(level, span, log_ratios, base_ms);
  overhead.is_paired = true;
  return overhead;
}

// Compares with each of the two unhooked tokens separately, and averages the results. Noise only
// ever slows a token, so ratios to the mean of the two would have too low a middle.
Overhead overhead_of(const std::vector<Result>& rounds, std::size_t first, Side side,
                     const char* level, const char* span) {
  Overhead overhead = against(rounds, first, side, kOff, level, span);
  const stats::Estimate other = against(rounds, first, side, kControl, level, span).percent;
  overhead.percent.value = (overhead.percent.value + other.value) / 2;
  // The two share half of their variance, so their mean has three quarters of it.
  overhead.percent.margin = (overhead.percent.margin + other.margin) / 2 * std::sqrt(0.75);
  return overhead;
}

}  // namespace

void pair_tokens(Runner& runner, Budget budget, Validation& validation) {
  std::vector<Result> rounds;
  while (budget.allows_round()) {
    for (Result& result : runner.examine(abi::experiments::kTokenPairs).results) {
      if (result.numbers.size() == 2 * kSides) rounds.push_back(std::move(result));
    }
    // Lost events would understate the overhead, since dropping one is cheaper than recording it.
    validation.lost_events += runner.summary().recording.lost_events;
    if (rounds.empty()) {
      return validation.note("No tokens could be paired. That takes " + engines_that_switch() +
                             ", generating 12 tokens or more in one sequence.");
    }
  }
  const Overhead control = against(rounds, 0, kControl, kOff, "off", analysis::kDecode);
  validation.control = control;
  if (!control.percent.contains(0))
    validation.note(
        "Unhooked tokens differed from each other, so the paired overheads can't be trusted. Run "
        "it again.");
  for (const auto& [first, span] :
       {std::pair<std::size_t, const char*>{0, analysis::kDecode}, {kSides, "token"}}) {
    for (const auto& [side, level] : {std::pair{kKernel, "kernel"}, {kPhase, "phase"}}) {
      Overhead& row =
          validation.overhead.emplace_back(overhead_of(rounds, first, side, level, span));
      row.control_holds = control.percent.contains(0);
    }
  }
}

}  // namespace lmprof::validate
