// How --max-overhead is shared out, with a made-up recorder whose cost falls as it slows down.
#include "record/sources/overhead_limit.h"

#include <gmock/gmock.h>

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

}  // namespace
}  // namespace lmprof::record
