// Seeded simulations of comparisons on a machine that drifts.
#include "stats/shift.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

namespace lmprof::stats {
namespace {

struct Habits {
  const char* name;
  double noise = 0.02;
  double wander = 0;    // the step of a level that forgets a tenth of itself each run
  double heating = 0;   // how much slower it ends up, most of it within ten runs
  double bursts = 0;    // the chance that other work slows a run by up to 40%
  double switches = 0;  // the chance that the clock moves between two states 8% apart
};

constexpr std::array kMachines = {
    Habits{"quiet"},
    Habits{.name = "wandering", .wander = 0.02},
    Habits{.name = "heating", .heating = 0.15},
    Habits{.name = "shared", .bursts = 0.1},
    Habits{.name = "switching", .switches = 0.1},
    Habits{"all of these", 0.02, 0.02, 0.15, 0.1, 0.1},
};

// The library's distributions differ from one build to another.
class Machine {
 public:
  Machine(const Habits& habits, unsigned seed) : habits_(habits), random_(seed) {}

  Observation run(bool is_new, double slowdown) {
    level_ = 0.9 * level_ + habits_.wander * normal();
    heat_ += (habits_.heating - heat_) / 8;
    if (uniform() < habits_.switches) is_slow_ = !is_slow_;
    const double burst = uniform() < habits_.bursts ? 0.4 * uniform() : 0;
    const double luck = level_ + heat_ + burst + (is_slow_ ? 0.08 : 0) + habits_.noise * normal();
    return {std::exp(luck) * (is_new ? 1 + slowdown : 1), is_new};
  }

 private:
  double uniform() { return (static_cast<double>(random_()) + 0.5) / 0x1p32; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  Habits habits_;
  std::mt19937 random_;
  double level_ = 0;
  double heat_ = 0;
  bool is_slow_ = false;
};

Verdict of_folders(Machine& machine, int runs_a_side, bool is_interleaved, double slowdown) {
  std::vector<Observation> runs;
  runs.reserve(2 * runs_a_side);
  for (int run = 0; run < 2 * runs_a_side; ++run)
    runs.push_back(machine.run(is_interleaved ? run % 2 == 1 : run >= runs_a_side, slowdown));
  return verdict_of(percent_shift_of(runs, Looks::kOnce), 0);
}

// As `diff --run` does, and with no tolerance that could end it early.
Verdict of_ab_test(Machine& machine, double slowdown) {
  std::vector<Observation> runs;
  Verdict verdict = Verdict::kInconclusive;
  for (std::size_t pair = 1; pair <= 64 && verdict == Verdict::kInconclusive; ++pair) {
    for (const bool is_new : {pair % 2 == 0, pair % 2 != 0})
      runs.push_back(machine.run(is_new, slowdown));
    if (is_time_to_look(pair)) verdict = verdict_of(percent_shift_of(runs, Looks::kRepeatedly), 0);
  }
  return verdict;
}

double percent_of_trials(const Habits& habits, auto happens) {
  constexpr int kTrials = 400;
  int count = 0;
  for (int seed = 0; seed < kTrials; ++seed) {
    Machine machine(habits, seed);
    if (happens(machine)) ++count;
  }
  return 100.0 * count / kTrials;
}

void expect_few_false_alarms(const std::string& method, auto compare) {
  for (const Habits& habits : kMachines) {
    const double percent = percent_of_trials(
        habits, [&](Machine& machine) { return compare(machine) != Verdict::kInconclusive; });
    std::printf("false alarms, %s, %s: %.1f%%\n", method.c_str(), habits.name, percent);
    EXPECT_LE(percent, 5) << method << ", " << habits.name;
  }
}

TEST(Shift, RarelyRaisesAFalseAlarmInAnAbTest) {
  expect_few_false_alarms("A/B test", [](Machine& machine) { return of_ab_test(machine, 0); });
}

TEST(Shift, RarelyRaisesAFalseAlarmOnFolders) {
  for (const bool is_interleaved : {true, false}) {
    for (const int runs : {2, 3, 5, 10, 30}) {
      expect_few_false_alarms(
          std::to_string(runs) + (is_interleaved ? " interleaved" : " in a row"),
          [&](Machine& machine) { return of_folders(machine, runs, is_interleaved, 0); });
    }
  }
}

TEST(Shift, CatchesTenPercent) {
  for (const Habits& habits : kMachines) {
    EXPECT_GE(
        percent_of_trials(
            habits, [](Machine& machine) { return of_ab_test(machine, 0.1) == Verdict::kSlower; }),
        99)
        << habits.name;
  }
  const double in_a_row = percent_of_trials(kMachines[0], [](Machine& machine) {
    return of_folders(machine, 10, false, -0.1) == Verdict::kFaster;
  });
  EXPECT_GE(in_a_row, 80);
}

TEST(Shift, SlowRunsOnOneSideAreNoOutliers) {
  Machine machine(kMachines[0], 1);
  std::vector<Observation> runs;
  for (int pair = 0; pair < 9; ++pair) {
    runs.push_back(machine.run(false, 0));
    runs.push_back(machine.run(true, pair % 3 == 0 ? 4 : 0));
  }
  const Shift shift = percent_shift_of(runs, Looks::kOnce);
  EXPECT_EQ(shift.outliers, 0U);
  EXPECT_GT(shift.value, 50);
}

TEST(Shift, OneRunASideHasNoInterval) {
  const Shift shift = percent_shift_of({{30, true}, {10, false}}, Looks::kOnce);
  EXPECT_NEAR(shift.value, 200, 1e-9);
  EXPECT_EQ(verdict_of(shift, 2), Verdict::kInconclusive);
}

TEST(Shift, EqualRunsAreTheSame) {
  EXPECT_EQ(verdict_of(percent_shift_of({{5, false}, {5, true}, {5, false}}, Looks::kOnce), 2),
            Verdict::kSame);
}

}  // namespace
}  // namespace lmprof::stats
