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

  // An operator of TVM, whose last tensor is its output.
  trace::KernelId compiled(const char* name,
                           const std::vector<std::pair<const char*, Dims>>& tensors) {
    trace::Kernel made{.name = writer.intern(name), .device = writer.intern("CPU")};
    for (const auto& [type, dims] : tensors) made.inputs.push_back({writer.intern(type), dims});
    made.output = made.inputs.back();
    made.inputs.pop_back();
    return writer.intern(made);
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

TEST_F(RooflineTest, TvmsWeightsAreToldFromAResidual) {
  const std::pair<const char*, Dims> output = {"f16", {256, 3, 1}};
  const engines::OpCost plain = cost_of_kernel(
      compiled("fused_NT_matmul_add", {{"f16", {512, 3, 1}}, {"f16", {512, 256}}, output, output}));
  EXPECT_EQ(plain.flops, 2 * 3 * 512 * 256);
  EXPECT_EQ(plain.streamed_bytes, 2 * 512 * 256);
  const engines::OpCost quantised = cost_of_kernel(
      compiled("fused_dequantize1_fused_NT_matmul1_add",
               {{"u32", {64, 256}}, {"f16", {16, 256}}, {"f16", {512, 3, 1}}, output, output}));
  EXPECT_EQ(quantised.flops, plain.flops);
  EXPECT_EQ(quantised.streamed_bytes, 512 * 256 * 4.5 / 8);
  const engines::OpCost of_heads =
      cost_of_kernel(compiled("matmul2", {{"f16", {512, 3, 1}}, {"f16", {256, 512, 1}}, output}));
  EXPECT_EQ(of_heads.flops, 0);
}

TEST_F(RooflineTest, ACompiledKernelReadsOtherWeightsInEachLayer) {
  set_measured_limits();
  const trace::KernelId shared =
      compiled("matmul", {{"f32", {1000, 1}}, {"f32", {1000, 1000}}, {"f32", {1000, 1}}});
  for (int token = 0; token < 3; ++token) evaluate({kDecode}, std::vector(4, shared));
  EXPECT_NEAR(limit_of(), 20e9 / 16e6, 1e-6);
}

// A model of four layers of 100 MB, each of which the GPU can read in 1 ms.
class GpuRooflineTest : public RooflineTest {
 protected:
  struct Work {
    trace::KernelId kernel;
    trace::Ticks us;
  };

  GpuRooflineTest() { writer.write(trace::ClockSnapshot{5, 0, 0, 1}); }

  void state_peak(std::int64_t mb_per_second = 100'000) {
    set(0, {{"limits.gpu.Card.stated_mb_per_second", mb_per_second}});
  }

  trace::KernelId on_gpu(trace::KernelId id, const std::string& gpu = "Card") {
    trace::Kernel node = writer.definitions()[id];
    node.node = node.name;
    node.device = writer.intern(gpu);
    node.backend = writer.intern("Vulkan");
    return writer.intern(node);
  }

  std::vector<Work> model(trace::Ticks us, std::uint64_t tokens = 1,
                          std::uint64_t kilobytes = 100'000, const std::string& gpu = "Card") {
    std::vector<Work> all;
    for (const trace::KernelId id : layers(4, kilobytes, tokens))
      all.push_back({on_gpu(id, gpu), us});
    return all;
  }

  // Each device runs its kernels one after the other.
  void run(const testing::Part& part, const std::vector<Work>& all, bool take_turns = true) {
    trace::Ticks whole_us = 0;
    for (const Work& work : all) whole_us += work.us;
    const trace::PhaseId id = phase(part.phase, now_us, now_us + whole_us, {part});
    std::map<trace::StringId, trace::Ticks> busy_us;
    for (const auto& [kernel_id, us] : all) {
      const trace::StringId device = writer.definitions()[kernel_id].device;
      const trace::TrackId track =
          device == writer.intern("CPU")
              ? thread
              : writer.intern(
                    trace::Track{.kind = trace::TrackKind::kQueue, .clock = 5, .device = device});
      trace::Ticks& begin_us = busy_us[take_turns ? trace::StringId{} : device];
      writer.write(trace::KernelSpan{track, kernel_id, id, 0, (now_us + begin_us) * kUs, us * kUs});
      begin_us += us;
    }
    now_us += whole_us;
  }

  Roofline of_op(const std::string& name, const std::string& in = kDecode) {
    for (const OpTotal& total : summarize().totals.ops) {
      if (total.op == name && total.phase == in) return total.roofline;
    }
    ADD_FAILURE() << name;
    return {};
  }

  std::vector<std::string> finding_ids() {
    std::vector<std::string> ids;
    for (const Finding& finding : summarize().findings) ids.push_back(finding.id);
    return ids;
  }
};

TEST_F(GpuRooflineTest, DecodeHasTheLimitOfMemoryAndPrefillNone) {
  state_peak();
  run({"prefill", 0, 512}, model(400'000, 512));
  run({"decode", 512}, model(2000));
  EXPECT_EQ(report::headlines(summarize().totals).at(1).detail,
            "1 token; memory allows 250/s on the GPU");
  EXPECT_NEAR(of_op("MUL_MAT").percent_of_limit().value_or(0), 50, 1e-6);
  EXPECT_EQ(limit_of(kPrefill), 0);
  EXPECT_EQ(of_op("MUL_MAT", kPrefill).limit_ms, std::nullopt);
  EXPECT_THAT(finding_ids(), ::testing::ElementsAre("long-prompts"));  // and no op is blamed
}

TEST_F(GpuRooflineTest, DecodeNearTheLimitIsCalledNormal) {
  state_peak();
  run({"decode"}, model(1200));
  EXPECT_THAT(finding_ids(), ::testing::ElementsAre("at-memory-roofline"));
}

TEST_F(GpuRooflineTest, AnotherGpusPeakIsNoLimit) {
  state_peak();
  run({"decode"}, model(2000, 1, 100'000, "Other"));
  EXPECT_EQ(limit_of(), 0);
  EXPECT_EQ(of_op("MUL_MAT").limit_ms, std::nullopt);
}

TEST_F(GpuRooflineTest, ALimitThatWasBeatenIsNone) {
  state_peak();
  run({"decode"}, model(900));
  run({"decode", 1}, {{on_gpu(op("ADD", 0, {8}, {{8}, {8}})), 5000}});
  EXPECT_EQ(limit_of(), 0);
  EXPECT_EQ(of_op("MUL_MAT").limit_ms, std::nullopt);
}

TEST_F(GpuRooflineTest, AnOpThatRanBesideAnotherMakesNoneLookSlow) {
  state_peak();
  std::vector<Work> all = model(2000);
  all.push_back({on_gpu(op("MUL_MAT", 5, {10'000}, {{500, 10'000}, {500}}, "f16")), 1});
  for (int depth = 0; depth < 200; ++depth) run({"decode", depth}, all);
  EXPECT_NEAR(limit_of(), 1000 / 4.1, 1e-6);
  EXPECT_THAT(finding_ids(), ::testing::IsEmpty());
}

TEST_F(GpuRooflineTest, AStatedPeakIsNoLimitForAModelThatMayFitTheCache) {
  state_peak();
  run({"decode"}, model(2000, 1, 25'000));
  EXPECT_EQ(limit_of(), 0);
}

TEST_F(GpuRooflineTest, AMeasuredPeakFollowsTheModelsSize) {
  set(0, {{"limits.gpu.Card.streaming_mb_per_second.64000000", 200'000},
          {"limits.gpu.Card.streaming_mb_per_second.128000000", 100'000}});
  run({"decode"}, model(2000, 1, 25'000));
  EXPECT_NEAR(limit_of(), 2000, 1e-6);
}

TEST_F(GpuRooflineTest, KernelsThatAreShorterThanTheirStartHaveNoLimit) {
  state_peak(200'000'000);
  run({"decode"}, model(5));
  EXPECT_EQ(of_op("MUL_MAT").limit_ms, std::nullopt);
}

TEST_F(GpuRooflineTest, FusedOpsCountByTheirMultiplication) {
  state_peak();
  std::vector<Work> all = model(2000);
  all.push_back({on_gpu(op("MUL_MAT+ADD", 4, {100'000}, {{250, 100'000}, {250}})), 2000});
  all.push_back({on_gpu(op("ROPE+SET_ROWS", 4, {64, 256}, {{64}, {1}})), 3000});
  run({"decode"}, all);
  EXPECT_NEAR(limit_of(), 200, 1e-6);
}

TEST_F(GpuRooflineTest, MuchUnknownWorkLeavesAPhaseNoLimit) {
  state_peak();
  std::vector<Work> all = model(2000);
  all.push_back({on_gpu(op("custom::gemv", 4, {64}, {{64}})), 3000});
  run({"decode"}, all);
  EXPECT_EQ(limit_of(), 0);
}

TEST_F(GpuRooflineTest, AttentionOnAShortContextCountsOnlyForItsPhase) {
  state_peak();
  std::vector<Work> all = model(2000);
  all.push_back({on_gpu(attention(0, 256)), 6000});
  for (int step = 0; step < 200; ++step) run({"decode", 99}, all);
  EXPECT_NEAR(limit_of(), 1000 / (4 + 100 * 1024 / 1e8), 1e-6);
  EXPECT_EQ(of_op("FLASH_ATTN_EXT").limit_ms, std::nullopt);
  EXPECT_THAT(finding_ids(), ::testing::Not(::testing::Contains("largest-share")));
}

TEST_F(GpuRooflineTest, AttentionOnALongContextHasALimit) {
  state_peak();
  std::vector<Work> all = model(2000);
  all.push_back({on_gpu(attention(0, 30'208)), 600});
  run({"decode", 29'999}, all);
  EXPECT_NEAR(of_op("FLASH_ATTN_EXT").limit_ms.value_or(0), 0.3072, 1e-9);
}

TEST_F(GpuRooflineTest, TheLimitsOfTheCpusLayersAndTheGpusAddUp) {
  state_peak();
  set_measured_limits();
  std::vector<Work> all = model(1100);
  all.push_back({layers(1, 20'000)[0], 1100});
  run({"decode"}, all);
  EXPECT_EQ(decode_headline(), "1 token; memory allows 200/s on the GPU and 4 cores");
  EXPECT_THAT(finding_ids(), ::testing::Not(::testing::Contains("at-memory-roofline")));
}

TEST_F(GpuRooflineTest, TwoGpusHaveALimitOnlyIfTheyTakeTurns) {
  state_peak();
  std::vector<Work> all = model(4000);
  for (const Work& work : model(4000, 1, 100'000, "Card #2")) all.push_back(work);
  run({"decode"}, all);
  EXPECT_NEAR(limit_of(), 125, 1e-6);
  run({"decode", 1}, all, false);
  EXPECT_EQ(limit_of(), 0);
}

}  // namespace
}  // namespace lmprof::analysis
