#include "record/limit_trials.h"

#include <gtest/gtest.h>

namespace lmprof::record {
namespace {

// Of a stated cache of 128, where memory reads at 100 and what fits in `kept` at `cached_rate`.
std::size_t usable(std::size_t kept, std::int64_t cached_rate) {
  return usable_cache_bytes(128, 100, [&](std::size_t size) -> std::int64_t {
    if (size < 2) return 0;
    return size <= kept ? cached_rate : 104;
  });
}

TEST(UsableCache, IsNeverLessThanWhatStaysCachedNorMoreThanIsStated) {
  EXPECT_EQ(usable(500, 300), 128);
  EXPECT_EQ(usable(100, 300), 128);
  EXPECT_EQ(usable(20, 300), 32);
  EXPECT_EQ(usable(0, 300), 2);
}

TEST(UsableCache, ADisturbedTrialEndsTheSearch) { EXPECT_EQ(usable(32, 0), 64); }

}  // namespace
}  // namespace lmprof::record
