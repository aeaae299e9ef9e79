#include "record/limit_trials.h"

#include <gtest/gtest.h>

namespace lmprof::record {
namespace {

TEST(CacheSaving, IsTheShareOfTheTimeThatACachedByteSaves) {
  EXPECT_EQ(bytes_saved_by_cache(800, 200, 100), 400);
  EXPECT_EQ(bytes_saved_by_cache(800, 400, 100), 600);
}

TEST(CacheSaving, ErrsTowardsALimitThatHolds) {
  EXPECT_EQ(bytes_saved_by_cache(800, 0, 100), 800);
  EXPECT_EQ(bytes_saved_by_cache(800, 95, 100), 100);
}

}  // namespace
}  // namespace lmprof::record
