#include <array>

#include "abi/experiment.h"
#include "validate/stages.h"

namespace lmprof::validate {
namespace {

// Places in a round's result.
enum Side : std::size_t { kKernel, kPhase, kOff, kControl, kSides };

// `first` is where that span's four times start.
Overhead overhead_of(const std::vector<Result>& rounds, std::size_t first, Side side,
                     const char* level, const char* span) {
  std::vector<double> log_ratios;
  std::vector<double> base_ms;
  for (const Result& round : rounds) {
    const auto ns = [&](Side of) { return static_cast<double>(round.numbers[first + of]); };
    const double base = side == kControl ? ns(kOff) : std::sqrt(ns(kOff) * ns(kControl));
    log_ratios.push_back(std::log(ns(side) / base));
    base_ms.push_back(base / analysis::kNsPerMs);
  }
  Overhead overhead = overhead_from(level, span, log_ratios, base_ms);
  overhead.is_paired = true;
  return overhead;
}

}  // namespace

void pair_tokens(Runner& runner, Budget budget, Validation& validation) {
  std::vector<Result> rounds;
  while (budget.allows_round()) {
    for (Result& result : runner.examine(abi::experiments::kTokenPairs).results) {
      if (result.numbers.size() == 2 * kSides) rounds.push_back(std::move(result));
    }
    // Dropping an event is cheaper than recording it.
    validation.lost_events += runner.summary().recording.lost_events;
    if (rounds.empty()) {
      return validation.note(
          "No tokens could be paired. That takes llama.cpp, generating 12 tokens or more in one "
          "sequence.");
    }
  }
  const Overhead control = overhead_of(rounds, 0, kControl, "off", analysis::kDecode);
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
      row.is_resolved = row.is_resolved && control.percent.contains(0);
    }
  }
}

}  // namespace lmprof::validate
