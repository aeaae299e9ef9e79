#include <gmock/gmock.h>

#include "unit/scratch_trace.h"

namespace lmprof::analysis {
namespace {

using testing::ScratchTrace;
constexpr double kExact = 1e-9;
constexpr trace::Ticks kUs = ScratchTrace::kUs;

// Loading, a prompt of 8 tokens in two batches, and three tokens.
void write_answer(ScratchTrace& trace) {
  trace.phase("load", 0, 1000);
  trace.span(trace.phase("prefill", 1000, 3000, {{"prefill", 0, 7}}), "up", 1000, 2500);
  trace.phase("prefill", 3000, 4000, {{"prefill", 7, 1}});
  trace.phase("sampling", 4000, 4100, {{"sampling", 8}});
  trace.span(trace.phase("decode", 4200, 5200, {{"decode", 8}}), "up", 4200, 5000);
  trace.phase("sampling", 5200, 5300, {{"sampling", 9}});
  trace.span(trace.phase("decode", 5400, 7400, {{"decode", 9}}), "up", 5400, 7000);
  trace.phase("sampling", 7400, 7500, {{"sampling", 10}});
  trace.writer.write(trace::RecordingEnd{8000 * kUs});
}

TEST(Analysis, GivesRatesAndLatencies) {
  ScratchTrace trace;
  write_answer(trace);
  const Summary summary = trace.summarize();
  const Totals& totals = summary.totals;
  EXPECT_TRUE(summary.recording.incomplete_because.empty());
  EXPECT_EQ(totals.phase("prefill")->tokens, 8);
  EXPECT_NEAR(totals.phase("decode")->tokens_per_second.value_or(0), 2 / 0.003, 1e-6);
  EXPECT_NEAR(totals.first_token.value_or(Percentiles{}).p50_ms, 3.1, kExact);
  const Percentiles latency = totals.token_latency.value_or(Percentiles{});
  EXPECT_NEAR(latency.p50_ms, 1.7, kExact);
  EXPECT_NEAR(latency.p95_ms, 2.15, kExact);
  ASSERT_EQ(summary.segments.size(), 1);
  EXPECT_NE(summary.segments[0].totals.phase("load"), nullptr);
}

TEST(Analysis, FiltersTakePhasesWithTheirKernels) {
  ScratchTrace trace;
  write_answer(trace);
  const Summary last_token = trace.summarize({.tokens = Range{2, 3}});
  ASSERT_EQ(last_token.totals.phases.size(), 2);
  EXPECT_NEAR(last_token.totals.phase("decode")->total_ms, 2, kExact);
  ASSERT_EQ(last_token.totals.kernels.size(), 1);
  EXPECT_NEAR(last_token.totals.kernels[0].total_ms, 1.6, kExact);

  const Summary early = trace.summarize({.phase = "decode", .time_ns = Range{0, 5e6}});
  ASSERT_EQ(early.totals.phases.size(), 1);
  EXPECT_NEAR(early.totals.kernels.at(0).total_ms, 0.8, kExact);
  EXPECT_TRUE(trace.summarize({.segment = 2}).is_empty());
}

std::vector<double> latencies_of(const Summary& summary) {
  std::vector<double> latencies;
  latencies.reserve(summary.tokens.size());
  for (const TokenRow& token : summary.tokens) latencies.push_back(token.latency_ms);
  return latencies;
}

auto are_near(const std::vector<double>& values) {
  return ::testing::Pointwise(::testing::DoubleNear(kExact), values);
}

TEST(Analysis, TokensFollowThePhaseFilter) {
  ScratchTrace trace;
  write_answer(trace);
  EXPECT_THAT(latencies_of(trace.summarize({.phase = "prefill"})), are_near({3.1}));
  EXPECT_FALSE(trace.summarize({.phase = "load"}).totals.token_latency);
}

TEST(Analysis, AcceptedDraftsShareTheirBatch) {
  ScratchTrace trace;
  trace.phase("prefill", 0, 900, {{"prefill", 0, 8}});
  trace.phase("sampling", 900, 1000, {{"sampling", 8}});
  trace.phase("decode", 1000, 4800, {{"decode", 8, 5}});
  trace.phase("sampling", 4800, 4900, {{"sampling", 9}});
  trace.phase("sampling", 4900, 5000, {{"sampling", 10}});
  const Summary summary = trace.summarize();
  EXPECT_THAT(latencies_of(summary), are_near({1, 2, 2}));
  EXPECT_EQ(summary.totals.drafts.offered, 4);
  EXPECT_EQ(summary.totals.drafts.accepted, 1);
  EXPECT_EQ(summary.totals.phase(kDecode)->tokens, 2);
  EXPECT_NEAR(summary.totals.generated_per_second.value_or(0), 500, 1e-6);
}

TEST(Analysis, EachCompletionOfOnePromptHasAFirstToken) {
  ScratchTrace trace;
  trace.phase("prefill", 0, 900, {{"prefill", 0, 8}});
  trace.phase("sampling", 900, 1000, {{"sampling", 8}});
  trace.phase("sampling", 1000, 1100, {{"sampling", 8}});
  const Summary summary = trace.summarize();
  EXPECT_THAT(latencies_of(summary), are_near({1, 1.1}));
  EXPECT_FALSE(summary.totals.token_latency);
}

TEST(Analysis, AHoleInTheTraceIsNoSlowToken) {
  ScratchTrace trace;
  write_answer(trace);
  trace.phase("sampling", 90'000, 90'100, {{"sampling", 50}});
  trace.phase("decode", 190'000, 191'000, {{"decode", 99}});
  trace.phase("sampling", 191'000, 191'100, {{"sampling", 100}});
  EXPECT_THAT(latencies_of(trace.summarize()), are_near({3.1, 1.2, 2.2, 1.1}));
}

TEST(Analysis, OpsHaveNoCostPerTokenWhereTokensWentUnobserved) {
  ScratchTrace trace;
  trace.span(trace.phase("decode", 0, 1000, {{"decode"}}), "up", 0, 1000);
  EXPECT_TRUE(trace.summarize().totals.ops.at(0).ms_per_token);
  const trace::PhaseId lost = trace.phase("decode", 1000, 2000, {{"decode", 1}});
  trace.writer.write(
      trace::Span{trace.thread, trace::SpanKind::kUnobserved, {}, lost, 1000 * kUs, 1000 * kUs});
  EXPECT_FALSE(trace.summarize().totals.ops.at(0).ms_per_token);
}

TEST(Analysis, APhaseThatItsThreadLeftBehindHasFailed) {
  ScratchTrace trace;
  trace.begin("sampling", 0, {{"sampling"}});
  write_answer(trace);
  const Summary summary = trace.summarize();
  EXPECT_NE(summary.totals.phase("sampling-failed"), nullptr);
  EXPECT_THAT(summary.recording.incomplete_because, ::testing::IsEmpty());
}

TEST(Analysis, APhaseIsSplitByTheUnionOfItsParts) {
  ScratchTrace trace;
  const trace::PhaseId id = trace.phase("decode", 0, 10'000, {{"decode"}});
  trace.span(id, "a", 1000, 4000);
  trace.span(id, "b", 3000, 5000);
  trace.writer.write(trace::Transfer{trace.thread, {}, id, 0, 4500 * kUs, 1500 * kUs});
  trace.writer.write(
      trace::Span{trace.thread, trace::SpanKind::kUnobserved, {}, id, 9000 * kUs, 5000 * kUs});
  const TimeSplit split = trace.summarize().totals.phases.at(0).split;
  EXPECT_NEAR(split.kernels_ms, 4, kExact);
  EXPECT_NEAR(split.overlap_ms, 1, kExact);
  EXPECT_NEAR(split.transfers_ms, 1, kExact);
  EXPECT_NEAR(split.unobserved_ms, 1, kExact);
  EXPECT_NEAR(split.host_ms, 4, kExact);
}

TEST(Analysis, AKernelThatArrivesVeryLateStillJoinsItsPhase) {
  ScratchTrace trace;
  const trace::PhaseId id = trace.phase("prefill", 0, 1000, {{"prefill"}});
  for (trace::Ticks later = 1; later < 5000; ++later)
    trace.phase("other", later * 1000, later * 1000);
  trace.span(id, "late", 100, 700);
  const Totals totals = trace.summarize().totals;
  EXPECT_EQ(totals.kernels.at(0).phase, "prefill");
  EXPECT_NEAR(totals.phase("prefill")->split.kernels_ms, 0.6, kExact);
  EXPECT_NEAR(totals.phase("prefill")->split.host_ms, 0.4, kExact);
}

TEST(Analysis, OnlyLaneZeroGivesWallTimeAndGapsAreHostWork) {
  ScratchTrace trace;
  const trace::PhaseId id = trace.phase("decode", 0, 1000, {{"decode"}});
  const trace::GraphId graph = trace.writer.intern(trace::Graph{{trace.kernel("up", 2), {}}});
  trace.writer.write(
      trace::GraphRun{trace.thread, graph, id, 0, true, 0, {800 * kUs, 50 * kUs}, {100 * kUs, 0}});
  trace.writer.write(
      trace::GraphRun{trace.thread, graph, id, 1, true, 0, {790 * kUs, 50 * kUs}, {500 * kUs, 0}});
  const Totals totals = trace.summarize().totals;
  ASSERT_EQ(totals.kernels.size(), 1);
  const KernelTotal& kernel = totals.kernels[0];
  EXPECT_EQ(kernel.count, 1);
  EXPECT_NEAR(kernel.total_ms, 0.8, kExact);
  EXPECT_NEAR(kernel.threads.at(1).work_ms, 0.29, kExact);
  EXPECT_NEAR(kernel.threads.at(1).wait_ms.value_or(0), 0.5, kExact);
  EXPECT_NEAR(totals.phases.at(0).split.host_ms, 0.2, kExact);
}

TEST(Analysis, AMixedBatchIsSharedOutByTokens) {
  ScratchTrace trace;
  trace.span(trace.phase("mixed", 0, 4000, {{"decode", 9, 1, 0}, {"prefill", 0, 3, 1}}), "up", 0,
             2000);
  const Totals totals = trace.summarize().totals;
  ASSERT_EQ(totals.phases.size(), 2);
  EXPECT_NEAR(totals.phase("prefill")->total_ms, 3, kExact);
  EXPECT_NEAR(totals.phase("decode")->split.kernels_ms, 0.5, kExact);
  EXPECT_TRUE(totals.phase("decode")->estimated);
  EXPECT_EQ(totals.kernels.at(0).phase, "mixed");
  EXPECT_NEAR(trace.summarize({.phase = "decode"}).totals.phases.at(0).total_ms, 1, kExact);
}

TEST(Analysis, PhasesThatFailedOrNeverEndedStayOutOfTheRates) {
  ScratchTrace trace;
  const trace::PhaseId failed = trace.begin("prefill", 0, {{"prefill", 0, 512}});
  trace.writer.write(trace::PhaseEnd{failed, trace.thread, 10 * kUs, 0, 512, 1, true});
  trace.span(trace.begin("prefill", 1000, {{"prefill", 0, 512}}), "up", 1000, 3000);
  trace.writer.write(trace::RecordingEnd{});
  const Summary summary = trace.summarize();
  EXPECT_EQ(summary.totals.phase("prefill"), nullptr);
  EXPECT_EQ(summary.totals.phase("prefill-failed")->tokens, 0);
  EXPECT_NEAR(summary.totals.phase("prefill-unfinished")->total_ms, 2, kExact);
  EXPECT_EQ(summary.totals.kernels.at(0).phase, "prefill-unfinished");
  EXPECT_FALSE(summary.recording.incomplete_because.empty());
}

TEST(Analysis, WithoutSamplingEachDecodeIsATokenAndARestartIsNoLatency) {
  ScratchTrace trace;
  for (const trace::Ticks start : {0, 50'000}) {
    trace.phase("decode", start, start + 1000, {{"decode", 0}});
    trace.phase("decode", start + 1000, start + 2000, {{"decode", 1}});
  }
  const Summary summary = trace.summarize();
  ASSERT_EQ(summary.tokens.size(), 4);
  EXPECT_EQ(summary.tokens.back().token, 3);
  EXPECT_NEAR(summary.totals.token_latency.value_or(Percentiles{}).p99_ms, 1, kExact);
  EXPECT_FALSE(summary.totals.first_token);
}

TEST(Analysis, PausesAreNotPartOfAPhase) {
  ScratchTrace trace;
  const trace::PhaseId id = trace.begin("detokenize", 0, {});
  trace.writer.write(trace::PhaseEnd{id, trace.thread, 1000 * kUs, 900 * kUs, 40, 40});
  const PhaseTotal phase = trace.summarize().totals.phases.at(0);
  EXPECT_NEAR(phase.total_ms, 0.1, kExact);
  EXPECT_EQ(phase.count, 40);
}

TEST(Ranges, AreParsedOrRefused) {
  EXPECT_EQ(parse_token_range("3:").value_or(Range{}).from, 3);
  EXPECT_EQ(parse_time_range("200ms:1.5").value_or(Range{}).to, 1.5e9);
  EXPECT_EQ(parse_time_range("200ms:1.5s").value_or(Range{}).from, 2e8);
  for (const char* text : {"", "3", "5:2", "2:2", "a:b", "-1:4", "1.5:3", "1:2:3"}) {
    EXPECT_FALSE(parse_token_range(text)) << text;
  }
}

}  // namespace
}  // namespace lmprof::analysis
