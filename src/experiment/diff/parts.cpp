// Estimates each part's change, and says which side wins there.
#include "experiment/diff/parts.h"

#include <algorithm>

namespace lmprof::diff {
namespace {

// Which sides have each row.
using Sides = std::map<std::string, std::array<bool, 2>>;

// The time of one run that the other side may count in `row`: ops without a part, and the rows that
// the other side lacks, as when it fuses a norm into a multiplication or its sampling is not seen.
double doubtful_ms(const harness::PartTimes& times, const std::string& row, const Sides& sides) {
  double doubtful = 0;
  for (const auto& [other, ms] : times) {
    const bool is_shared = sides.at(other)[0] && sides.at(other)[1];
    if (harness::is_after_model(other) == harness::is_after_model(row) &&
        (!is_shared || harness::is_unassigned(other)))
      doubtful += ms;
  }
  return doubtful;
}

// A side wins a row only if it still would with all of its doubtful time in that row.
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
  Sides sides_by_row;
  for (const Sample& sample : samples) {
    if (!sample.parts.contains(phase)) return {};
    for (const auto& [row, ms] : sample.parts.at(phase))
      sides_by_row[row][sample.is_new ? 1 : 0] = true;
  }
  const auto each_run = [&](auto of_times) {
    return observe(
        samples, [&](const Sample& sample) { return of_times(sample.parts.at(phase)); }, phase);
  };
  const double token_ms = mean_of_side(
      observe(samples, [&](const Sample& sample) { return value_at(sample.figures, phase); }),
      false);

  std::vector<PartChange> changes;
  for (const auto& [row, sides] : sides_by_row) {
    PartChange& change = changes.emplace_back(PartChange{phase, row});
    const Runs runs =
        each_run([&](const harness::PartTimes& times) { return value_at(times, change.part); });
    if (sides[0]) change.base_ms = mean_of_side(runs, false);
    if (sides[1]) change.new_ms = mean_of_side(runs, true);
    if (!change.base_ms || !change.new_ms) continue;
    // The wider interval allows for there being a dozen rows.
    const stats::Shift ms = stats::shift_of(runs, stats::Looks::kRepeatedly);
    const double least_ms =
        std::max(*change.base_ms * tolerance_percent / 100, kLeastShareOfToken * token_ms);
    change.ms = ms;
    if (harness::is_unassigned(row)) continue;
    change.winner = winner_of(ms, least_ms, each_run([&](const harness::PartTimes& times) {
                                return doubtful_ms(times, change.part, sides_by_row);
                              }));
  }
  std::ranges::stable_sort(changes, std::greater(), [](const PartChange& change) {
    return std::max(change.base_ms, change.new_ms);
  });
  return changes;
}

}  // namespace lmprof::diff
