#include "record/limits/limit_trials.h"

#include <gmock/gmock.h>

namespace lmprof::record {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

TEST(BandwidthCurve, EndsWhereTheCacheNoLongerHelpsWhateverItsStatedSize) {
  const auto rate_of = [](std::size_t bytes) { return bytes <= 192 << 10 ? 900 : 102; };
  EXPECT_THAT(measure_bandwidth_curve(1 << 30, 100, rate_of),
              ElementsAre(Pair(128 << 10, 900), Pair(192 << 10, 900), Pair(256 << 10, 102),
                          Pair(384 << 10, 102), Pair(1 << 30, 100)));
}

TEST(BandwidthCurve, GoesOnAfterOneSlowSize) {
  const auto rate_of = [](std::size_t bytes) { return bytes == 192 << 10 ? 90 : 900; };
  EXPECT_EQ(measure_bandwidth_curve(1 << 20, 100, rate_of).at(768 << 10), 900);
}

TEST(BandwidthCurve, IsNoneIfASizeCouldNotBeMeasured) {
  const auto rate_of = [](std::size_t bytes) { return bytes == 256 << 10 ? 0 : 900; };
  EXPECT_TRUE(measure_bandwidth_curve(1 << 20, 100, rate_of).empty());
}

}  // namespace
}  // namespace lmprof::record
