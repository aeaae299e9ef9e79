// How --max-overhead is shared out, with a made-up recorder whose cost falls as it slows down.
#include "record/sources/overhead_limit.h"

#include <gmock/gmock.h>

#include "probe/runtime/step_budget.h"
#include "record/common/failure.h"

namespace lmprof::record {
namespace {

struct SimulatedRecorder {
  double regular_share;  // of a core, at full speed
  double fixed_share = 0;

  double share(const OverheadLimit& limit) const {
    return fixed_share + regular_share / limit.slowdown();
  }
  void run_a_minute(OverheadLimit& limit, double engines_cores) const {
    for (int round = 0; round < 600; ++round)
      limit.add({0.1, 0.1 * engines_cores, 0.1 * share(limit)});
  }
};

TEST(OverheadLimit, TheRecorderIsFreeWhileACoreIsSpare) {
  OverheadLimit limit(0.002, 4);
  SimulatedRecorder{0.01}.run_a_minute(limit, 3);
  EXPECT_EQ(limit.slowdown(), 1);
  EXPECT_EQ(limit.for_ops(), 0.001);
  EXPECT_THAT(limit.notes(), ::testing::IsEmpty());
}

TEST(OverheadLimit, OnFullCoresAllThreePartsFit) {
  OverheadLimit limit(0.002, 2);
  const int rate = limit.choose_sample_rate(std::nullopt, 23);
  EXPECT_EQ(rate, 1);
  const SimulatedRecorder recorder{0.006};
  recorder.run_a_minute(limit, 1.9);
  EXPECT_NEAR(recorder.share(limit), 0.0008, 1e-6);
  EXPECT_NEAR(limit.for_ops(), 0.00062, 1e-6);
  EXPECT_THAT(limit.notes(), ::testing::ElementsAre(::testing::HasSubstr("every 1.2 s")));
  // A server that has used every core will do so for its next request too.
  recorder.run_a_minute(limit, 0);
  EXPECT_NEAR(recorder.share(limit), 0.0008, 1e-6);
}

TEST(OverheadLimit, SaysSoIfTheRecorderAloneTakesMore) {
  OverheadLimit limit(0.002, 2);
  SimulatedRecorder{0.006, 0.00485}.run_a_minute(limit, 2);
  EXPECT_EQ(limit.for_ops(), 0.0002);
  EXPECT_THAT(limit.notes(), ::testing::Contains(::testing::HasSubstr("took 0.5% of one")));
}

TEST(OverheadLimit, ChoosesOrChecksTheSampleRate) {
  EXPECT_EQ(OverheadLimit(0.05, 2).choose_sample_rate(std::nullopt, 23), 23);
  EXPECT_EQ(OverheadLimit(0.001, 64).choose_sample_rate(std::nullopt, 23), 0);
  EXPECT_EQ(OverheadLimit(0.05, 2).choose_sample_rate(100, 23), 100);
  EXPECT_THROW(OverheadLimit(0.002, 2).choose_sample_rate(200, 23), Failure);
}

// An engine whose steps take twice as long when they are timed, of which ops may cost a thousandth.
class StepBudgetTest : public ::testing::Test {
 protected:
  static constexpr float kStepNs = 20e6F;

  void step(std::uint32_t tokens, float cost_ns) {
    const bool is_timed = budget.allows(tokens, cost_ns);
    if (is_timed) budget.note_timed(tokens, kStepNs);
    budget.spend((is_timed ? kStepNs : 0) - kStepNs / 1000);
    (tokens == 1 ? timed_tokens : timed_prompts) += is_timed ? 1 : 0;
  }

  probe::StepBudget budget;
  int timed_tokens = 0;
  int timed_prompts = 0;
};

TEST_F(StepBudgetTest, AStepIsTimedOnlyOnceItIsPaidFor) {
  step(16, budget.unknown_cost_ns());
  for (int token = 0; token < 2990; ++token) step(1, kStepNs);
  EXPECT_EQ(std::pair(timed_prompts, timed_tokens), std::pair(1, 1));
  for (int token = 0; token < 20; ++token) step(1, kStepNs);
  EXPECT_EQ(timed_tokens, 2);
}

TEST_F(StepBudgetTest, PromptsOfNewLengthsDoNotTakeItAll) {
  for (std::uint32_t request = 0; request < 1000; ++request) {
    step(20 + request, budget.unknown_cost_ns());
    for (int token = 0; token < 100; ++token) step(1, kStepNs);
  }
  EXPECT_GT(timed_tokens, 90);
  EXPECT_LE(timed_tokens + timed_prompts, 101);
}

TEST_F(StepBudgetTest, ASmallCostBeforeEachStepDoesNotStarveIt) {
  for (int token = 0; token < 10'000; ++token) {
    budget.spend(2000);
    step(1, kStepNs);
  }
  EXPECT_GE(timed_tokens, 8);
}

}  // namespace
}  // namespace lmprof::record
