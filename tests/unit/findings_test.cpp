// Findings that take hardware which the tests don't have. Each starts from a healthy run.
#include <gmock/gmock.h>

#include <algorithm>

#include "trace/quantities.h"
#include "unit/scratch_trace.h"

namespace lmprof::analysis {
namespace {

using namespace trace::quantities;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct Token {
  trace::Ticks us = 10'000;
  double mhz = 2800;
  double celsius = 45;
  std::array<double, 2> cores = {4, 5};
  trace::Ticks second_thread_waits_us = 0;
  trace::Ticks gpu_us = 0;  // with any, nothing runs on the CPU
  trace::Ticks build_us = 0;
  std::uint32_t drafts = 0;
  std::uint32_t accepted = 0;
  double mebibytes_read = 0;
  std::optional<std::array<double, 2>> low_voltage_and_throttled{};
};

// A phone that reads 100 MB of weights for each of 100 tokens, on two threads.
class FindingsTest : public ::testing::Test, protected testing::ScratchTrace {
 protected:
  FindingsTest() {
    writer.write(trace::Property{
        0, writer.intern("device.clusters"),
        writer.intern("0-3 Cortex-A55 up to 1400 MHz; 4-7 Cortex-A78 up to 2800 MHz")});
    set_numbers(0, {{"device.usable_cpus", 8},
                    {"limits.cores", 8},
                    {"limits.float_mflops", 200'000},
                    {"limits.memory_mb_per_second", 30'000}});
    set_numbers(context, {{"settings.threads", 2}, {"model.bytes", 100'000'000}});
  }

  void set_numbers(trace::ContextId of, const std::map<std::string, std::int64_t>& numbers) {
    for (const auto& [key, number] : numbers)
      writer.write(trace::Property{of, writer.intern(key), {}, number});
  }

  void sample(const char* subject, const trace::Quantity& quantity, double value) {
    const trace::TrackId track = writer.intern(
        trace::Track{.kind = trace::TrackKind::kSensor, .name = writer.intern(subject)});
    writer.write(trace::Counter{track, writer.intern(quantity.name), writer.intern(quantity.unit),
                                now * kUs, value});
  }

  void add(const Token& token) {
    sample("CPU 4-7", kCpuFrequency, token.mhz);
    sample("soc", kTemperature, token.celsius);
    if (const auto& flags = token.low_voltage_and_throttled) {
      sample("firmware", kUnderVoltage, (*flags)[0]);
      sample("firmware", kFirmwareThrottling, (*flags)[1]);
    }
    sample("thread 7", kCore, token.cores[0]);
    sample("thread 8", kCore, token.cores[1]);
    sample("process 7", kBytesRead, bytes_read += token.mebibytes_read * (1 << 20));
    const trace::PhaseId id =
        phase("decode", now, now + token.us, {{"decode", depth, 1 + token.drafts}});
    if (token.build_us > 0)
      writer.write(trace::Span{thread, trace::SpanKind::kBuild, writer.intern("pipeline"), id,
                               now * kUs, token.build_us * kUs});
    if (token.gpu_us > 0) {
      const trace::KernelId on_gpu = writer.intern(
          trace::Kernel{.name = writer.intern("gemv"), .device = writer.intern("GPU")});
      writer.write(trace::KernelSpan{queue, on_gpu, id, 0, (now + token.us - token.gpu_us) * kUs,
                                     token.gpu_us * kUs});
    } else {
      writer.write(trace::GraphRun{thread, graph, id, 0, true, now * kUs, {token.us * kUs}, {0}});
      writer.write(trace::GraphRun{worker,
                                   graph,
                                   id,
                                   1,
                                   true,
                                   now * kUs,
                                   {token.us * kUs},
                                   {token.second_thread_waits_us * kUs}});
    }
    now += token.us;
    for (std::uint32_t made = 0; made <= token.accepted; ++made, now += 10)
      phase("sampling", now, now + 10, {{"sampling", ++depth}});
  }

  std::vector<std::string> ids_after(const Token& usual, int count = 100) {
    for (int made = 0; made < count; ++made) add(usual);
    summary = summarize();
    std::vector<std::string> ids;
    ids.reserve(summary.findings.size());
    for (const Finding& finding : summary.findings) ids.push_back(finding.id);
    return ids;
  }

  trace::Tensor floats(std::vector<std::uint64_t> dims) {
    return {writer.intern("f32"), std::move(dims)};
  }

  trace::TrackId worker = writer.intern(trace::Track{.pid = 7, .tid = 8});
  trace::TrackId queue =
      writer.intern(trace::Track{.kind = trace::TrackKind::kQueue, .device = writer.intern("GPU")});
  trace::GraphId graph = writer.intern(trace::Graph{
      {writer.intern(trace::Kernel{.name = writer.intern("ffn"),
                                   .op = writer.intern("MUL_MAT"),
                                   .device = writer.intern("CPU"),
                                   .backend = writer.intern("CPU"),
                                   .output = floats({5000}),
                                   .inputs = {floats({5000, 5000}), floats({5000})}})}});
  trace::Ticks now = 0;
  std::int32_t depth = 0;
  double bytes_read = 0;
  Summary summary;
};

TEST_F(FindingsTest, AHealthyRunHasNone) {
  EXPECT_THAT(ids_after({}), IsEmpty());
  EXPECT_NEAR(summary.totals.phase("decode")->best_tokens_per_second.value_or(0), 300, 1e-6);
}

TEST_F(FindingsTest, AHealthyRunOnAGpuHasNone) {
  EXPECT_THAT(ids_after({.gpu_us = 9500}), IsEmpty());
}

TEST_F(FindingsTest, HeatLowersTheClock) {
  ids_after({}, 50);
  ASSERT_THAT(ids_after({.us = 20'000, .mhz = 1400, .celsius = 80}, 50),
              ElementsAre("thermal-throttling"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 500, 10);
}

TEST_F(FindingsTest, FirmwareThrottlingTakesThePlaceOfThermalThrottling) {
  ids_after({.low_voltage_and_throttled = {{0, 0}}}, 50);
  ASSERT_THAT(
      ids_after({.us = 20'000, .mhz = 1400, .celsius = 80, .low_voltage_and_throttled = {{0, 1}}},
                50),
      ElementsAre("firmware-throttling"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 500, 10);
}

TEST_F(FindingsTest, UnderVoltageIsNotBlamedOnHeat) {
  ids_after({.low_voltage_and_throttled = {{0, 0}}}, 50);
  ASSERT_THAT(
      ids_after({.us = 20'000, .mhz = 1400, .celsius = 80, .low_voltage_and_throttled = {{1, 1}}},
                50),
      ElementsAre("under-voltage"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 500, 10);
}

TEST_F(FindingsTest, EvenABriefUnderVoltageIsNamed) {
  ids_after({.low_voltage_and_throttled = {{1, 1}}}, 2);
  EXPECT_THAT(ids_after({.low_voltage_and_throttled = {{0, 0}}}), ElementsAre("under-voltage"));
}

TEST(FindingsWithoutPhases, UnderVoltageCountsOnlyInTheSelectedTime) {
  testing::ScratchTrace trace;
  const trace::TrackId firmware =
      trace.writer.intern(trace::Track{.kind = trace::TrackKind::kSensor});
  for (trace::Ticks second = 0; second <= 10; ++second) {
    trace.writer.write(trace::Counter{firmware,
                                      trace.writer.intern(kUnderVoltage.name),
                                      {},
                                      second * 1'000'000'000,
                                      second <= 4 ? 1.0 : 0.0});
  }
  trace.writer.write(trace::RecordingEnd{10'000'000'000});
  EXPECT_NEAR(trace.summarize().findings.at(0).cost_ms, 4500, 1);
  const Finding early = trace.summarize({.time_ns = Range{1e9, 3e9}}).findings.at(0);
  EXPECT_NEAR(early.cost_ms, 2000, 1);
  EXPECT_NEAR(early.cost_percent, 100, 0.1);
  EXPECT_THAT(trace.summarize({.time_ns = Range{6e9, kNever}}).findings, IsEmpty());
}

TEST(FindingsWithoutPhases, TheAllocatorCountsOnlyInTheSelectedTime) {
  testing::ScratchTrace trace;
  for (trace::Ticks second = 0; second <= 10; ++second) {
    trace.writer.write(trace::Counter{trace.thread,
                                      trace.writer.intern(kAllocatorTime.name),
                                      {},
                                      second * 1'000'000'000,
                                      500.0 * std::min(4.0, static_cast<double>(second))});
  }
  trace.writer.write(trace::RecordingEnd{10'000'000'000});
  EXPECT_NEAR(trace.summarize().findings.at(0).cost_ms, 2000, 1);
  EXPECT_NEAR(trace.summarize({.time_ns = Range{1e9, 3e9}}).findings.at(0).cost_ms, 1000, 1);
  EXPECT_THAT(trace.summarize({.time_ns = Range{6e9, kNever}}).findings, IsEmpty());
  EXPECT_THAT(trace.summarize({.phase = kDecode}).findings, IsEmpty());
  // A load is weighed against its own time, however long the recording.
  trace.phase(kLoad, 0, 2'000'000);
  trace.writer.write(trace::RecordingEnd{3600'000'000'000});
  const std::vector<Finding> found = trace.summarize({.time_ns = Range{0, 3e9}}).findings;
  const auto allocator = std::ranges::find(found, "allocator-bound", &Finding::id);
  ASSERT_NE(allocator, found.end());
  EXPECT_NEAR(allocator->cost_ms, 1000, 1);
}

TEST_F(FindingsTest, ASlowClockOnACoolChipIsNoThrottling) {
  ids_after({}, 50);
  EXPECT_THAT(ids_after({.us = 20'000, .mhz = 1400}, 50), IsEmpty());
}

TEST_F(FindingsTest, AThreadOnALittleCoreHoldsUpTheOther) {
  ASSERT_THAT(ids_after({.us = 20'000, .cores = {1, 5}, .second_thread_waits_us = 10'000}),
              ElementsAre("slow-core-straggler"));
  EXPECT_NEAR(summary.findings[0].cost_ms_per_token.value_or(0), 10, 1e-6);
  EXPECT_THAT(summary.findings[0].advice, HasSubstr("taskset -c 4-7"));
}

TEST_F(FindingsTest, AWaitForABigCoreIsNoStraggler) {
  EXPECT_THAT(ids_after({.us = 20'000, .second_thread_waits_us = 10'000}), IsEmpty());
}

TEST_F(FindingsTest, AQuotaLeavesFewerCoresThanThreads) {
  set_numbers(0, {{"device.cpu_quota_percent", 100}});
  for (int made = 0; made < 100; ++made) {
    add({});
    sample("thread 8", kRunQueueDelay, 5.0 * made);
  }
  ASSERT_THAT(ids_after({}, 1), ElementsAre("oversubscribed"));
  EXPECT_THAT(summary.findings[0].message, HasSubstr("quota"));
}

TEST_F(FindingsTest, CoresThatWereParkedOnlyAtTheStartAreNoLimit) {
  set_numbers(0, {{"device.usable_cpus", 1}});
  sample("device", kOnlineCpus, 1);
  for (int made = 0; made < 100; ++made) {
    now += 10;
    sample("device", kOnlineCpus, 8);
    sample("thread 8", kRunQueueDelay, 5.0 * made);
    add({});
  }
  EXPECT_THAT(ids_after({}, 0), ElementsAre("competing-load"));
}

TEST_F(FindingsTest, AWaitForACoreBetweenTokensCountsInFull) {
  for (int made = 0; made < 100; ++made, now += 10'000) {
    add({});
    sample("thread 8", kRunQueueDelay, 10.0 * made);
  }
  ASSERT_THAT(ids_after({}, 1), Contains("competing-load"));
  const auto found = std::ranges::find(summary.findings, "competing-load", &Finding::id);
  EXPECT_NEAR(found->cost_ms, 990, 20);
}

TEST_F(FindingsTest, TheGpuWaitsForTheHost) {
  ASSERT_THAT(ids_after({.gpu_us = 4000}), ElementsAre("gpu-idle"));
  EXPECT_NEAR(summary.findings[0].cost_ms_per_token.value_or(0), 6.009, 1e-6);
}

TEST_F(FindingsTest, AGpuThatWaitsForItsCompilerIsNotCalledIdle) {
  add({.us = 2'010'000, .gpu_us = 9500, .build_us = 2'000'000});
  ASSERT_THAT(ids_after({.gpu_us = 9500}), ElementsAre("shader-compilation"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 2000, 1e-6);
}

TEST_F(FindingsTest, WeightsAreReadForEveryToken) {
  ASSERT_THAT(ids_after({.us = 50'000, .mebibytes_read = 20}), ElementsAre("weights-paging"));
  EXPECT_THAT(summary.findings[0].title, HasSubstr("don't stay"));
}

TEST_F(FindingsTest, DraftsThatAreAcceptedAreNoLoss) {
  add({});
  EXPECT_THAT(ids_after({.us = 15'000, .drafts = 3, .accepted = 2}, 30), IsEmpty());
}

TEST_F(FindingsTest, DraftsThatAreRejectedAreALoss) {
  add({});
  ASSERT_THAT(ids_after({.us = 15'000, .drafts = 3}), ElementsAre("speculation-loss"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 500, 1e-6);
}

TEST_F(FindingsTest, DecodeNearTheBandwidthIsNormal) {
  ASSERT_THAT(ids_after({.us = 4000}), ElementsAre("at-memory-roofline"));
  EXPECT_THAT(summary.findings[0].message, HasSubstr("100 MB of weights and cache, at 25.0 GB/s"));
}

TEST_F(FindingsTest, WeightsThatFitTheCacheCouldBeReadFaster) {
  set_numbers(0, {{"limits.streaming_mb_per_second.100000000", 90'000}});
  EXPECT_THAT(ids_after({.us = 4000}), IsEmpty());
}

TEST_F(FindingsTest, DecodeAtTheLimitOfFewThreadsCanUseMore) {
  set_numbers(0, {{"limits.one_core.float_mflops", 50'000},
                  {"limits.one_core.memory_mb_per_second", 6000},
                  {"limits.one_core.streaming_mb_per_second.1000000", 6000}});
  ASSERT_THAT(ids_after({}), ElementsAre("at-memory-roofline"));
  EXPECT_THAT(summary.findings[0].message, HasSubstr("On 2 cores"));
  EXPECT_THAT(summary.findings[0].advice, HasSubstr("More of them"));
}

TEST_F(FindingsTest, TheAdviceOnSamplingSuitsTheSlowSampler) {
  for (const auto& [sampler, advice] :
       std::map<std::string, std::string>{{"top-p", "top-k"},
                                          {"mirostat-v2", "Mirostat"},
                                          {"logit-bias", "fewer tokens"},
                                          {"grammar mask", "grammar"},
                                          {"probabilities copy", "that step"}}) {
    testing::ScratchTrace run;
    run.phase("decode", 0, 10'000, {{"decode"}});
    const trace::PhaseId id = run.phase("sampling", 10'000, 15'000, {{"sampling", 1}});
    run.writer.write(trace::Span{run.thread, trace::SpanKind::kStep, run.writer.intern(sampler), id,
                                 10'000 * kUs, 4000 * kUs});
    EXPECT_THAT(run.summarize().findings.at(0).advice, HasSubstr(advice));
  }
}

TEST_F(FindingsTest, ReadsThatBeginAgesAfterTheirPhaseAreNotLookedForStepByStep) {
  constexpr trace::Ticks kAges = 1'000'000'000'000'000;
  phase("decode", 0, 2 * kAges, {{"decode"}});
  now = kAges;
  sample("process 7", kBytesRead, 0);
  now = 2 * kAges;
  sample("process 7", kBytesRead, 1e9);
  ASSERT_THAT(ids_after({}, 0), ElementsAre("weights-paging"));
  EXPECT_NEAR(summary.findings[0].cost_percent, 50, 1e-6);
}

TEST_F(FindingsTest, ATokenThatEndsBeforeItBeginsHasNoReadings) {
  phase("decode", 5000, 5100, {{"decode"}});
  phase("sampling", 100, 110, {{"sampling", 1}});
  for (now = 1000; now <= 2000; now += 1000) sample("soc", kTemperature, 50);
  EXPECT_EQ(summarize().tokens.at(0).temperature_c, std::nullopt);
}

TEST_F(FindingsTest, ReadingsBeyondAllReasonLeaveTheOthersTheirMean) {
  for (const double celsius : {40.0, 1e308, 1e308, 40.0}) {
    sample("soc", kTemperature, celsius);
    now += 1000;
  }
  EXPECT_EQ(summarize().sensors.at(0).mean, 40);
}

TEST_F(FindingsTest, SegmentsPastTheListedOnesCountAndCanBeChosen) {
  for (context = 1; context <= 10'001; ++context)
    phase("decode", context, context + 1, {{"decode"}});
  const Summary all = summarize({.phase = "decode"});  // which spares the findings' passes
  EXPECT_EQ(all.totals.phases.at(0).count, 10'001);
  EXPECT_EQ(all.segments.size(), 10'000);
  EXPECT_THAT(all.recording.notes.at(0), HasSubstr("10001 segments"));
  EXPECT_EQ(summarize({.segment = 10'001}).segments.at(0).number, 10'001);
}

// Gives the titles of the findings about a step that runs this op on the CPU, and the rest on an
// NPU.
std::vector<std::string> fallbacks_beside_an_npu(const char* op) {
  testing::ScratchTrace run;
  const auto text = [&](const char* words) { return run.writer.intern(words); };
  run.writer.write(trace::Property{run.context, text("engine.name"), text("MNN")});
  run.writer.write(trace::Property{run.context, text("settings.providers"), text("NPU, CPU")});
  const trace::PhaseId step = run.phase("decode", 0, 2000, {{"decode"}});
  const trace::Kernel on_cpu{text("first"), text(op), -1, text("CPU"), text("CPU")};
  const trace::Kernel on_npu{text("opaque work"), {}, -1, text("NPU"), text("NPU"), {}, true};
  run.writer.write(trace::KernelSpan{run.thread, run.writer.intern(on_cpu), step, 0, 0, 1'000'000});
  run.writer.write(
      trace::KernelSpan{run.thread, run.writer.intern(on_npu), step, 0, 1'000'000, 1'000'000});
  std::vector<std::string> titles;
  for (const Finding& finding : run.summarize().findings) {
    if (finding.id == "cpu-fallback") titles.push_back(finding.title);
  }
  return titles;
}

TEST(Fallback, OneSpanOfAnNpuShowsThatItRan) {
  EXPECT_THAT(fallbacks_beside_an_npu("Convolution"),
              ElementsAre("Part of the model runs on the CPU"));
  EXPECT_THAT(fallbacks_beside_an_npu("DiskEmbedding"), IsEmpty());
}

}  // namespace
}  // namespace lmprof::analysis
