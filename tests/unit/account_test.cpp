// The account of the wait, the parts of a model without names, and the findings that go by rates.
#include <gmock/gmock.h>

#include "trace/quantities.h"
#include "unit/scratch_trace.h"

namespace lmprof::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Two cores of 100 GFLOP/s each, which read 20 GB/s together.
class AccountTest : public ::testing::Test, protected testing::ScratchTrace {
 protected:
  struct Op {
    std::string op;
    trace::Ticks us = 0;
    std::vector<trace::Tensor> inputs;
    trace::Tensor output;
    std::string node;
  };

  AccountTest() {
    set(0, {{"device.usable_cpus", 2},
            {"limits.cores", 2},
            {"limits.float_mflops", 200'000},
            {"limits.int8_mops", 800'000},
            {"limits.memory_mb_per_second", 20'000},
            {"limits.streaming_mb_per_second.4096", 20'000}});
    set(context,
        {{"settings.threads", 2}, {"settings.batch_threads", 2}, {"model.bytes", 100'000'000}});
  }

  void set(trace::ContextId of, const std::map<std::string, std::int64_t>& numbers) {
    for (const auto& [key, number] : numbers)
      writer.write(trace::Property{of, writer.intern(key), {}, number});
  }

  void count(const char* subject, const trace::Quantity& quantity, double value) {
    const trace::TrackId track = writer.intern(
        trace::Track{.kind = trace::TrackKind::kSensor, .name = writer.intern(subject)});
    writer.write(trace::Counter{track, writer.intern(quantity.name), writer.intern(quantity.unit),
                                now * kUs, value});
  }

  trace::Tensor tensor(const char* type, std::vector<std::uint64_t> dims) {
    return {writer.intern(type), std::move(dims)};
  }

  // With 25 million weights.
  Op product(const char* type, std::uint64_t tokens, trace::Ticks us) {
    return {"MUL_MAT",
            us,
            {tensor(type, {5000, 5000}), tensor("f32", {5000, tokens})},
            tensor("f32", {5000, tokens})};
  }

  // ONNX Runtime's, with 25.6 million weights in 16 MB. `type` is what the probe adds, if anything.
  Op blockwise(const char* type, trace::Ticks us, const char* floats = "float") {
    Op op{"MatMulNBits",
          us,
          {tensor(floats, {6400, 1}), tensor(floats, {800'000})},
          tensor(floats, {4000, 1})};
    if (type != nullptr) op.inputs.push_back(tensor(type, {32, 200, 4000}));
    return op;
  }

  std::map<std::string, std::int64_t> us_by_part() {
    std::map<std::string, std::int64_t> us;
    for (const PartTotal& part : summarize().totals.parts)
      us[name_of(part.part)] = std::llround(1000 * part.total_ms);
    return us;
  }

  void batch(const char* name, std::uint32_t tokens, const std::vector<Op>& ops) {
    const trace::PhaseId id = begin(name, now, {{name, depth, tokens}});
    for (const Op& op : ops) {
      const trace::KernelId kernel = writer.intern(trace::Kernel{.name = writer.intern(op.op),
                                                                 .op = writer.intern(op.op),
                                                                 .device = writer.intern("CPU"),
                                                                 .backend = writer.intern("CPU"),
                                                                 .output = op.output,
                                                                 .inputs = op.inputs,
                                                                 .node = writer.intern(op.node)});
      writer.write(trace::KernelSpan{thread, kernel, id, 0, now * kUs, op.us * kUs});
      now += op.us;
    }
    writer.write(trace::PhaseEnd{id, thread, now * kUs, 0, tokens, 1});
    depth += static_cast<std::int32_t>(tokens);
  }

  void answer(const std::vector<Op>& ops, int tokens = 50) {
    for (int made = 0; made < tokens; ++made) batch("decode", 1, ops);
  }

  std::vector<std::string> ids(const Filter& filter = {}) {
    summary = summarize(filter);
    std::vector<std::string> found;
    for (const Finding& finding : summary.findings) {
      if (finding.id != "at-memory-roofline") found.push_back(finding.id);
    }
    return found;
  }

  trace::Ticks now = 0;
  std::int32_t depth = 0;
  Summary summary;
};

TEST_F(AccountTest, AHealthyRunStatesItsLargestShareAndHasNoFinding) {
  answer({product("f32", 1, 20'000)});
  EXPECT_THAT(ids(), IsEmpty());
  const Avoidable& largest = summary.account.avoidable.at(0);
  EXPECT_TRUE(largest.is_usual);
  EXPECT_NEAR(largest.ms, 750, 1e-3);
  EXPECT_NEAR(summary.account.stages[Stage::kGeneration], 1000, 1e-6);
}

TEST_F(AccountTest, ACauseThatNoRuleKnowsIsStillFound) {
  answer({product("f32", 1, 6000), {.op = "aten::copy_", .us = 14'000, .node = "layers.mlp"}});
  ASSERT_THAT(ids(), ElementsAre("largest-share"));
  EXPECT_THAT(summary.findings[0].message,
              HasSubstr("aten::copy_ takes 700 ms of decode, mostly in mlp"));
}

TEST_F(AccountTest, ATypeWithFewerBitsIsSlower) {
  answer({product("q4_0", 1, 12'000), product("q8_0", 1, 3000)});
  ASSERT_THAT(ids(), ElementsAre("slow-data-type"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 450, 1e-3);
  EXPECT_THAT(summary.findings[0].advice, HasSubstr("q8_0"));
}

TEST_F(AccountTest, ATypeWithMoreBitsMayBeSlower) {
  answer({product("q4_0", 1, 1000), product("q8_0", 1, 2000)});
  EXPECT_THAT(ids(), IsEmpty());
}

TEST_F(AccountTest, WiderFloatsAreAdvisedOnlyIfTheWholeRunGains) {
  batch("prefill", 100, {product("f16", 100, 500'000)});
  EXPECT_THAT(ids(), ElementsAre("slow-data-type"));
  answer({product("f16", 1, 3500)}, 200);
  EXPECT_THAT(ids(), ::testing::Not(::testing::Contains("slow-data-type")));
}

TEST_F(AccountTest, FourBitWeightsThatAreMultipliedAsFloats) {
  writer.write(
      trace::Property{context, writer.intern("engine.name"), writer.intern("ONNX Runtime")});
  answer({blockwise("q4", 3000)});
  ASSERT_THAT(ids(), ElementsAre("slow-data-type"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 50 * (3 - 0.002 - 16.0 / 20 - 51.2 / (0.3 * 800)), 1e-3);
  EXPECT_THAT(summary.findings[0].advice, HasSubstr("accuracy_level=4"));
}

TEST_F(AccountTest, TheAccuracyLevelIsBlamedOnlyWhereItIsTheCause) {
  Op unpacked = blockwise("q4", 3000);
  unpacked.inputs.insert(unpacked.inputs.begin() + 1, tensor("uint8", {16, 200, 4000}));
  answer({blockwise("q4_acc4", 3000), blockwise(nullptr, 3000),
          blockwise("q4_acc2", 3000, "float16"), unpacked});
  EXPECT_THAT(ids(), IsEmpty());
}

TEST_F(AccountTest, FloatsThatKeepUpWithMemoryAreNoFinding) {
  answer({blockwise("q4", 1050)});
  EXPECT_THAT(ids(), IsEmpty());
}

TEST_F(AccountTest, PromptsInSmallBatches) {
  set(context, {{"settings.batch_size", 8}, {"engine.smallest_blas_batch", 32}});
  for (int piece = 0; piece < 20; ++piece) batch("prefill", 8, {product("q4_0", 8, 50'000)});
  ASSERT_THAT(ids(), ElementsAre("batch-cliff"));
  EXPECT_THAT(summary.findings[0].message, HasSubstr("160 prompt tokens went in batches of 8"));
}

TEST_F(AccountTest, AFreeCoreIsAFindingOnlyWhileItIsIdle) {
  set(context, {{"settings.threads", 1}});
  count("usable CPUs", trace::quantities::kIdleTime, 0);
  answer({product("f32", 1, 20'000)});
  count("usable CPUs", trace::quantities::kIdleTime, 1000);
  answer({product("f32", 1, 20'000)});
  count("usable CPUs", trace::quantities::kIdleTime, 1000);
  EXPECT_THAT(ids({.time_ns = Range{1e9}}), IsEmpty());
  ASSERT_THAT(ids({.time_ns = Range{0, 1e9}}), ElementsAre("too-few-threads"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 500, 1e-3);
  EXPECT_NEAR(summary.findings[0].cost_percent, 50, 1e-3);
}

TEST_F(AccountTest, AttentionGainsFromAFreeCoreToo) {
  set(context, {{"settings.threads", 1}});
  count("usable CPUs", trace::quantities::kIdleTime, 0);
  answer({product("f32", 1, 5000), {.op = "FLASH_ATTN_EXT", .us = 15'000}});
  count("usable CPUs", trace::quantities::kIdleTime, 1000);
  ASSERT_THAT(ids(), ElementsAre("too-few-threads"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 375, 1e-3);
}

TEST_F(AccountTest, ASlowTokenNamesTheProgramThatHadItsCore) {
  const auto read = [&](double ms) {
    count("thread 7", trace::quantities::kRunQueueDelay, ms);
    count("cc1plus", trace::quantities::kCompetingTime, ms);
  };
  answer({product("f32", 1, 6000)}, 20);
  read(0);
  answer({product("f32", 1, 406'000)}, 1);
  read(400);
  ids();
  EXPECT_EQ(summary.account.outliers.at(0).number, 20);
  EXPECT_EQ(summary.account.outliers[0].difference,
            "406 ms of it is decode. It had no core for 400 ms, while cc1plus ran.");
  EXPECT_THAT(summary.findings.at(0).message, HasSubstr("while cc1plus ran"));
}

TEST_F(AccountTest, AModelThatIsLoadedForEachRequest) {
  for (context = 1; context <= 3; ++context, depth = 0) {
    set(context, {{"model.bytes", 100'000'000}, {"settings.context_size", 512 * context}});
    phase("load", now, now + 400'000);
    now += 400'000;
    batch("prefill", 8, {product("f32", 8, 10'000)});
  }
  ASSERT_THAT(ids(), ElementsAre("model-reloaded"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 800, 1e-3);
  EXPECT_THAT(summary.findings[0].message,
              HasSubstr("2 more times, in 400 ms on average, with another context size"));
}

TEST_F(AccountTest, TwoModelsThatEvictEachOtherInProcessesOfTheirOwn) {
  for (context = 1; context <= 4; ++context, depth = 0) {
    set(context, {{"engine.start_up_ms", 300}, {"model.bytes", 0}});
    writer.write(trace::Property{context, writer.intern("model.file"),
                                 writer.intern(context % 2 == 0 ? "chat" : "embedder")});
    now += 400'000;
    batch("prefill", 8, {product("f32", 8, 10'000)});
  }
  ASSERT_THAT(ids(), ElementsAre("model-reloaded"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 600, 1e-3);
}

TEST_F(AccountTest, KernelsWithoutNamesGetTheirPartFromTheirPlace) {
  const std::vector<Op> layer = {
      {"rms_norm", 1}, {"matmul1", 10},     {"paged_kv", 100}, {"matmul2", 1000},   {"add", 2},
      {"rms_norm", 1}, {"matmul3", 10'000}, {"silu", 4},       {"matmul4", 20'000}, {"add", 2}};
  std::vector<Op> step = {{"take", 7}};
  for (int layers = 0; layers < 2; ++layers) step.insert(step.end(), layer.begin(), layer.end());
  step.insert(step.end(), {{"rms_norm", 1}, {"matmul3", 10'000}});
  answer(step, 1);
  EXPECT_EQ(us_by_part(), (std::map<std::string, std::int64_t>{{"other", 7},
                                                               {"norm", 5},
                                                               {"attention projections", 2024},
                                                               {"attention", 200},
                                                               {"mlp", 60'012},
                                                               {"output head", 10'000}}));
}

TEST_F(AccountTest, NotEveryReductionOfIreeIsANorm) {
  const auto dispatch = [](const std::string& rest, trace::Ticks us) {
    return Op{"decode_bs4$async_dispatch_1_" + rest, us};
  };
  const Op norm = dispatch("reduction_4x256_f32", 1);
  // The angles of the rotary embedding come first, and the keys' heads have a norm of their own.
  answer({dispatch("batch_matmul_4x16x1x1_f32", 7), norm, dispatch("matmul_4x128x256_f32", 10),
          dispatch("reduction_16x32_f32", 100), dispatch("matmul_4x128x256_f32", 10),
          dispatch("attention_4x4x2x32x32xDx32", 200), dispatch("matmul_4x256x128_f32", 20), norm,
          dispatch("matvec_like_512x256_f32", 1000), dispatch("matmul_4x256x512_f32", 2000), norm,
          dispatch("matmul_4x999x256_f32", 10'000), dispatch("reduction_4x999_f32", 5)},
         1);
  EXPECT_EQ(us_by_part(), (std::map<std::string, std::int64_t>{{"other", 7},
                                                               {"norm", 3},
                                                               {"attention projections", 40},
                                                               {"attention", 300},
                                                               {"mlp", 3000},
                                                               {"output head", 10'005}}));
}

}  // namespace
}  // namespace lmprof::analysis
