// The short cuts that long traces take must each give what the long way does.
#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "analysis/overlap_index.h"
#include "analysis/phases/phase_places.h"
#include "analysis/samples/phase_index.h"
#include "analysis/sensors/series.h"

namespace lmprof::analysis {
namespace {

// Whole numbers, so that many of them touch.
std::vector<Interval> random_intervals(std::mt19937& random, int count, unsigned longest) {
  std::vector<Interval> intervals;
  while (count-- > 0) {
    const auto begin = static_cast<double>(random() % 1000);
    intervals.push_back({begin, begin + static_cast<double>(random() % longest)});
  }
  return intervals;
}

TEST(LongTrace, TheIndexFindsEveryIntervalThatATimeMeets) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    const std::vector<Interval> all = random_intervals(random, round * 2, 60);
    const std::vector<Interval> times = merged(random_intervals(random, round % 7, 20));
    std::vector<std::size_t> expected;
    for (std::size_t place = 0; place < all.size(); ++place) {
      const auto meets = [&](const Interval& time) {
        return time.begin <= all[place].end && all[place].begin <= time.end;
      };
      if (std::ranges::any_of(times, meets)) expected.push_back(place);
    }
    EXPECT_EQ(OverlapIndex(all).meeting(times), expected);
  }
}

TEST(LongTrace, PhasesAreFoundWhateverTheOrderOfTheirIds) {
  std::mt19937 random(2);
  PhasePlaces places;
  std::map<trace::PhaseId, std::size_t> expected;
  for (trace::PhaseId near = 1; near < 3000; ++near) {
    const trace::PhaseId id = near + (near % 500 < 250 ? random() % 9 : 0);
    if (expected.emplace(id, expected.size()).second) places.add(id);
  }
  for (trace::PhaseId id = 0; id < 3020; ++id)
    EXPECT_EQ(places.find(id), expected.contains(id) ? std::optional(expected[id]) : std::nullopt);
}

TEST(LongTrace, ASampleIsInTheOpenPhaseThatBeganLast) {
  std::mt19937 random(3);
  Phases phases;
  std::vector<const Phase*> all;
  for (const Interval& time : random_intervals(random, 100, 40))
    all.push_back(&phases.add({.time = time}));
  const PhaseIndex index(all);
  for (int round = 0; round < 2000; ++round) {
    const auto ns = static_cast<double>(round < 1100 ? round : random() % 1100);
    const Phase* expected = nullptr;
    for (const Phase* phase : all) {
      if (phase->time.begin <= ns && ns < phase->time.end &&
          (expected == nullptr || phase->time.begin >= expected->time.begin))
        expected = phase;
    }
    ASSERT_EQ(index.at(ns), expected) << ns;
  }
}

TEST(LongTrace, ASensorsTotalOverManyPhasesIsTheSumOverEach) {
  std::mt19937 random(4);
  Series series;
  // Some steps are flat, and some jump.
  for (int ns = 0; ns <= 1010; ns += 50 * static_cast<int>(random() % 3))
    series.add(ns, static_cast<double>(random() % 3));
  const std::vector<Interval> intervals = merged(random_intervals(random, 200, 4));
  for (std::size_t first = 0; first + 9 < intervals.size(); first += 3) {
    const auto some = within_reach(std::span(intervals).subspan(first, 9), series.extent());
    double rise = 0;
    Series::Level level;
    for (const Interval& whole : some) {
      const Interval part{whole.begin, std::min(whole.end, series.extent().end)};
      rise += series.at(part.end) - series.at(part.begin);
      level.integral += series.integral(part);
      level.bounds = {std::min(level.bounds.low, series.bounds(part).low),
                      std::max(level.bounds.high, series.bounds(part).high)};
    }
    EXPECT_NEAR(series.rise(some, series.extent()), rise, 1e-9);
    EXPECT_NEAR(series.level(some).integral, level.integral, 1e-9);
    EXPECT_EQ(series.level(some).bounds.low, level.bounds.low);
    EXPECT_EQ(series.level(some).bounds.high, level.bounds.high);
  }
}

}  // namespace
}  // namespace lmprof::analysis
