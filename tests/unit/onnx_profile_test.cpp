// The first node of an ONNX Runtime profile that follows runs without one.
#include <gtest/gtest.h>

#include <string>

#include "probe/engines/onnxruntime/profile_file.h"

namespace lmprof::probe::onnxruntime {
namespace {

std::int64_t own_us(const std::string& name, std::int64_t us, int notes, int size = 2304) {
  std::string line = R"({"name" :")" + name + R"(_kernel_time","args" : {"output_size" : ")" +
                     std::to_string(size) +
                     R"(","thread_scheduling_stats" : {"main_thread": {)"
                     R"("block_size": [)";
  for (int note = 0; note < notes; ++note) line += "1, ";
  line += R"(], "core": 0}}}},)";
  return end_without_backlog({.begin_us = 500, .end_us = 500 + us, .line = line}) - 500;
}

TEST(OnnxProfile, TheFirstNodeIsNotChargedForTheThreadPoolsBacklog) {
  EXPECT_EQ(own_us("Gather", 40, 2), 40);
  EXPECT_EQ(own_us("Gather", 1390, 70'000), 40);
  EXPECT_EQ(own_us("Gather", 30, 100), 30);
  // A backlog of 3,000 bytes can't explain more than 100 microseconds.
  EXPECT_EQ(own_us("Gather", 5000, 1000), 4900);
  EXPECT_NEAR(own_us("Gather", 1500, 70'000, 4 * 2304), 160, 1);
  EXPECT_EQ(own_us("Conv", 1390, 70'000), 1390);
}

}  // namespace
}  // namespace lmprof::probe::onnxruntime
