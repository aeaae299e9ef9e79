// Estimates each part's change, and says which side wins there.
#include "experiment/diff/parts.h"

#include <algorithm>

namespace lmprof::diff {
namespace {

// Whatever time a disturbance took from a token, it may have taken from this one row.
Runs runs_of_row(const Samples& samples, const std::string& phase, const std::string& row) {
  Runs runs = observe(
      samples, [&](const Sample& sample) { return value_at(sample.parts.at(phase), row); }, phase);
  for (std::size_t place = 0; place < runs.size(); ++place) {
    stats::Observation& run = runs[place];
    const double token_ms = value_at(samples[place].figures, phase);
    if (run.value > 0) run.excess = std::min(1.0, run.excess * std::max(1.0, token_ms / run.value));
  }
  return runs;
}

Winner winner_of(const stats::Shift& ms, double least_ms, const Runs& doubtful) {
  if (!ms.bounds || std::abs(ms.value) < least_ms) return Winner::kNeither;
  if (ms.bounds->high + mean_of_side(doubtful, true) < 0) return Winner::kNew;
  if (ms.bounds->low - mean_of_side(doubtful, false) > 0) return Winner::kBase;
  return Winner::kNeither;
}

}  // namespace

std::vector<PartChange> part_changes(const Samples& samples, const std::string& phase,
                                     double tolerance_percent) {
  constexpr double kLeastShareOfToken = 0.005;
  std::array<harness::PartTimes, 2> rows_of_side;
  std::set<std::string> rows;
  for (const Sample& sample : samples) {
    if (!sample.parts.contains(phase)) return {};
    for (const auto& [row, ms] : sample.parts.at(phase)) {
      rows_of_side[sample.is_new ? 1 : 0].emplace(row, ms);
      rows.insert(row);
    }
  }
  const double token_ms = mean_of_side(
      observe(samples, [&](const Sample& sample) { return value_at(sample.figures, phase); }),
      false);

  std::vector<PartChange> changes;
  for (const std::string& row : rows) {
    PartChange& change = changes.emplace_back(PartChange{phase, row});
    const Runs runs = runs_of_row(samples, phase, row);
    if (rows_of_side[0].contains(row)) change.base_ms = mean_of_side(runs, false);
    if (rows_of_side[1].contains(row)) change.new_ms = mean_of_side(runs, true);
    if (!change.base_ms || !change.new_ms) continue;
    // The wider interval allows for there being a dozen rows.
    const stats::Shift ms = stats::shift_of(runs, stats::Looks::kRepeatedly);
    const double least_ms =
        std::max(*change.base_ms * tolerance_percent / 100, kLeastShareOfToken * token_ms);
    change.ms = ms;
    if (harness::is_unassigned(row)) continue;
    const auto doubtful_ms = [&](const Sample& sample) {
      return harness::doubtful_ms(sample.parts.at(phase), rows_of_side[sample.is_new ? 0 : 1], row);
    };
    change.winner = winner_of(ms, least_ms, observe(samples, doubtful_ms, phase));
  }
  std::ranges::stable_sort(changes, std::greater(), [](const PartChange& change) {
    return std::max(change.base_ms, change.new_ms);
  });
  return changes;
}

}  // namespace lmprof::diff
