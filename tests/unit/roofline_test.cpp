// What ops have to do, and the limit that a device sets to a model.
#include <gmock/gmock.h>

#include "engines/ops.h"
#include "report/sentences/results.h"
#include "unit/model_trace.h"

namespace lmprof::analysis {
namespace {

class RooflineTest : public ::testing::Test, protected testing::ModelTrace {
 protected:
  // 0 if there is none.
  double limit_of(const char* name = kDecode) {
    return summarize().totals.phase(name)->best_tokens_per_second.value_or(0);
  }

  std::string decode_headline() { return report::headlines(summarize().totals).at(0).detail; }

  void set_limits_of_first_release(std::int64_t cache_bytes) {
    set(0, {{"limits.cores", 4},
            {"limits.float_mflops", 400'000},
            {"limits.memory_mb_per_second", 20'000},
            {"limits.cache_bytes", cache_bytes}});
  }

  void set_window(std::int64_t length, const std::string& which) {
    set(context, {{"model.sliding_window", length}});
    if (which.empty()) return;
    writer.write(trace::Property{context, writer.intern("model.sliding_window_layers"),
                                 writer.intern(which)});
  }

  // Over all of its runs; -1 if unknown.
  double positions_in_layer(std::int32_t layer) {
    for (const KernelTotal& total : summarize().totals.kernels) {
      if (total.layer == layer && total.roofline.is_known())
        return total.roofline.streamed_bytes / 1024;
    }
    return -1;
  }

  engines::OpCost cost_of_kernel(trace::KernelId id) {
    writer.write(trace::KernelSpan{thread, id});
    writer.flush();
    trace::Reader reader(file.path());
    testing::read_all(reader);
    const trace::Definitions& defined = reader.definitions();
    return engines::cost_of(defined[id], 0, defined).value_or(engines::OpCost{});
  }
};

TEST_F(RooflineTest, AModelBeyondTheCacheStreamsFromMemory) {
  set_measured_limits();
  evaluate({"decode"}, layers(4, 25'000));
  EXPECT_NEAR(limit_of(), 200, 1e-6);
  EXPECT_EQ(decode_headline(), "1 token; memory allows 200/s on 4 cores");
}

TEST_F(RooflineTest, AModelBetweenTwoSizesStreamsAsFastAsTheSmaller) {
  set_measured_limits();
  evaluate({"decode"}, layers(4, 2500));
  EXPECT_NEAR(limit_of(), 10'000, 1e-6);
}

TEST_F(RooflineTest, MicroBatchesAndSizesOfBatchDontMakeAModelLarger) {
  set_measured_limits();
  evaluate({"prefill", 0, 8}, layers(4, 2500, 2), 4, 4);
  evaluate({"prefill", 8, 3}, layers(4, 2500, 3));
  EXPECT_EQ(summarize().totals.phase(kPrefill)->roofline.roof.gb_per_second, 100);
}

TEST_F(RooflineTest, OneThreadHasTheLimitOfOneCore) {
  set_measured_limits();
  evaluate({"decode"}, layers(4, 25'000), 1);
  EXPECT_EQ(decode_headline(), "1 token; memory allows 80/s on 1 core");
}

TEST_F(RooflineTest, SomeThreadsReachNoMoreThanAll) {
  set_measured_limits();
  evaluate({"decode"}, layers(4, 25'000), 3);
  EXPECT_EQ(decode_headline(), "1 token; memory allows 200/s on 3 cores");
}

TEST_F(RooflineTest, KernelsThatAreShorterThanTheirStartSetNoLimit) {
  set_measured_limits();
  evaluate({"decode"}, layers(40, 50));
  EXPECT_EQ(limit_of(), 0);
}

TEST_F(RooflineTest, ALimitThatWasBeatenIsNone) {
  set_measured_limits();
  kernel_us = 1200;
  evaluate({"decode"}, layers(4, 25'000));
  EXPECT_EQ(limit_of(), 0);
}

TEST_F(RooflineTest, AnOldTraceHasNoLimitThatHangsOnTheStatedCache) {
  set_limits_of_first_release(90'000'000);
  evaluate({"prefill", 0, 500}, layers(4, 25'000, 500));
  evaluate({"decode", 500}, layers(4, 25'000));
  EXPECT_EQ(limit_of(), 0);
  EXPECT_EQ(summarize().totals.phase(kDecode)->roofline.limit_ms, std::nullopt);
  EXPECT_NEAR(limit_of(kPrefill), 8000, 1e-6);  // by arithmetic, at any size of cache
}

TEST_F(RooflineTest, AnOldTraceHasTheLimitOfAllCoresForAModelFarBeyondTheCache) {
  set_limits_of_first_release(20'000'000);
  evaluate({"decode"}, layers(4, 25'000), 1);
  EXPECT_EQ(decode_headline(), "1 token; memory allows 250/s on 4 cores");
}

TEST_F(RooflineTest, SegmentsHaveNoLimitTogetherIfOneHasNone) {
  set_limits_of_first_release(20'000'000);
  evaluate({"decode"}, layers(4, 25'000));
  ++context;
  evaluate({"decode"}, layers(4, 2500));
  EXPECT_EQ(limit_of(), 0);
}

TEST_F(RooflineTest, OnlyTheLayersWithAWindowStopAtIt) {
  set_window(128, "0");
  for (const std::int32_t depth : {99, 699})
    evaluate({"decode", depth}, {attention(0, 768), attention(1, 768)});
  EXPECT_NEAR(positions_in_layer(0), 100 + 128, 1e-6);
  EXPECT_NEAR(positions_in_layer(1), 100 + 700, 1e-6);
}

TEST_F(RooflineTest, APromptFillsTheWindowTokenByToken) {
  set_window(4, "0");
  evaluate({"prefill", 0, 8}, {attention(0, 256, 8)});
  EXPECT_NEAR(positions_in_layer(0), (1 + 2 + 3 + 5 * 4) / 8.0, 1e-6);
}

TEST_F(RooflineTest, AttentionIsUnknownPastAWindowOfUnknownLayers) {
  set_window(128, "");
  evaluate({"decode", 99}, {attention(0, 256)});
  EXPECT_NEAR(positions_in_layer(0), 100, 1e-6);
  evaluate({"decode", 699}, {attention(0, 768)});
  EXPECT_EQ(positions_in_layer(0), -1);
}

TEST_F(RooflineTest, AttentionIsUnknownWhereItsCacheIsShorterThanTheContext) {
  evaluate({"decode", 2000}, {attention(0, 768)});
  EXPECT_EQ(positions_in_layer(0), -1);
}

TEST_F(RooflineTest, TheNewerTypesHaveTheirSizes) {
  for (const auto& [type, bytes] : std::map<std::string, double>{
           {"q1_0", 36}, {"q2_0", 72}, {"nvfp4", 144}, {"f8_e4m3", 256}}) {
    EXPECT_EQ(cost_of_kernel(op("MUL_MAT", 0, {1}, {{256}, {256}}, type)).streamed_bytes, bytes)
        << type;
  }
}

TEST_F(RooflineTest, StateSpaceOpsCountTheStatesOfTheirBatch) {
  // Three tokens of one sequence in four, with 8 heads of 2 and a state of 16.
  const engines::OpCost scan =
      cost_of_kernel(op("SSM_SCAN", 0, {48 + 256}, {{16, 2, 8, 4}, {2, 8, 3}, {8, 3}}));
  EXPECT_EQ(scan.flops, 5 * 3 * 256);
  EXPECT_EQ(scan.bytes, 4 * (2 * 256 + 2 * 48 + 24));
  EXPECT_EQ(cost_of_kernel(op("SSM_CONV", 0, {16, 3}, {{6, 16}, {4, 16}})).flops, 2 * 4 * 48);
  // Three tokens, with two heads whose states are 8 by 8.
  const Dims heads = {8, 2, 3};
  for (const auto& [name, each] : std::map<std::string, double>{
           {"GATED_DELTA_NET", 7}, {"GATED_LINEAR_ATTN", 5}, {"RWKV_WKV6", 7}, {"RWKV_WKV7", 9}}) {
    EXPECT_EQ(cost_of_kernel(op(name, 0, {16, 3 + 8}, {heads, heads, heads})).flops, each * 3 * 128)
        << name;
  }
}

}  // namespace
}  // namespace lmprof::analysis
