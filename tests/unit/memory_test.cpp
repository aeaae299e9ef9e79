// The engine's buffers count for the most that was alive at once.
#include <gtest/gtest.h>

#include "unit/scratch_trace.h"

namespace lmprof::analysis {
namespace {

class MemoryTest : public ::testing::Test, protected testing::ScratchTrace {
 protected:
  void sample(std::int32_t pid, const char* subject, const trace::Quantity& quantity,
              trace::Ticks time, double value) {
    const trace::TrackId track = writer.intern(trace::Track{
        .kind = trace::TrackKind::kSensor, .pid = pid, .name = writer.intern(subject)});
    writer.write(trace::Counter{track, writer.intern(quantity.name), {}, time * kUs, value});
  }

  void resize(std::int32_t pid, const char* backend, trace::Ticks time, double from, double to) {
    for (const double bytes : {from, to})
      sample(pid, backend, trace::quantities::kWeights, time, bytes);
  }

  void see_alive(std::int32_t pid, trace::Ticks time) {
    sample(pid, "process", trace::quantities::kResidentMemory, time, 1);
  }
};

TEST_F(MemoryTest, BackEndsAddUpOnlyWhileBothHoldTheirs) {
  resize(1, "CPU", 10, 0, 500);
  resize(1, "CPU", 20, 500, 100);
  resize(1, "GPU", 30, 0, 450);
  EXPECT_EQ(summarize().memory.weights_bytes, 550);
  EXPECT_EQ(summarize().memory.kv_cache_bytes, std::nullopt);
}

TEST_F(MemoryTest, BuffersThatWereNeverFreedEndWithTheirProcess) {
  resize(1, "CPU", 10, 0, 500);
  see_alive(1, 20);
  resize(2, "CPU", 30, 0, 300);
  EXPECT_EQ(summarize().memory.weights_bytes, 500);
  see_alive(1, 40);
  EXPECT_EQ(summarize().memory.weights_bytes, 800);
}

TEST_F(MemoryTest, APhaseShowsThatItsProcessIsAlive) {
  resize(7, "CPU", 10, 0, 500);
  resize(2, "CPU", 30, 0, 300);
  phase("decode", 40, 50, {{"decode"}});
  EXPECT_EQ(summarize().memory.weights_bytes, 800);
}

}  // namespace
}  // namespace lmprof::analysis
