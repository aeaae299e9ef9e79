// A device's clock, and what its work does to the phases that queued it.
#include <gmock/gmock.h>

#include <random>

#include "analysis/overview.h"
#include "probe/gpu/clock_fit.h"
#include "schema/tables.h"
#include "unit/scratch_trace.h"

namespace lmprof::analysis {
namespace {

constexpr double kTolerance = 1e-6;

class DeviceTest : public ::testing::Test, protected testing::ScratchTrace {
 protected:
  static constexpr trace::Ticks kDeviceAhead = 1'000'000'000'000;

  DeviceTest() { writer.write(trace::ClockSnapshot{5, kDeviceAhead, 0, 2000}); }

  trace::LaunchId launch(trace::PhaseId id, trace::Ticks time, std::uint32_t operations = 1) {
    writer.write(trace::Launch{thread, {}, id, ++last_launch, time * kUs, kUs, operations});
    return last_launch;
  }

  void run(trace::PhaseId id, trace::LaunchId launched, trace::Ticks from, trace::Ticks to) {
    writer.write(trace::KernelSpan{queue, kernel("gemm"), id, launched, kDeviceAhead + from * kUs,
                                   (to - from) * kUs});
  }

  trace::TrackId queue = writer.intern(
      trace::Track{.kind = trace::TrackKind::kQueue, .clock = 5, .device = writer.intern("GPU")});
  trace::LaunchId last_launch = 0;
};

TEST_F(DeviceTest, AWaitIsBilledToThePhaseThatQueuedTheWork) {
  const trace::PhaseId decode = phase("decode", 0, 100, {{"decode"}});
  const trace::LaunchId launched = launch(decode, 50);
  phase("sampling", 200, 5100, {{"sampling", 1}});
  run(decode, launched, 1000, 5000);

  const Totals totals = summarize().totals;
  const PhaseTotal& total = *totals.phase("decode");
  EXPECT_NEAR(total.total_ms, 5, kTolerance);
  EXPECT_NEAR(total.split.kernels_ms, 4, kTolerance);
  EXPECT_NEAR(total.split.device_idle_ms, 0.95, kTolerance);
  EXPECT_NEAR(total.split.host_ms, 0.05, kTolerance);
  EXPECT_NEAR(totals.phase("sampling")->total_ms, 0.1, kTolerance);
  ASSERT_EQ(totals.gpu_use.size(), 1);
  EXPECT_NEAR(totals.gpu_use[0].idle_ms.value_or(0), 1, kTolerance);
  EXPECT_NEAR(totals.gpu_use[0].launch_delay.mean_ms, 0.95, kTolerance);
}

TEST_F(DeviceTest, KernelsSideBySideCountOnceAndShowAsOverlap) {
  const trace::PhaseId decode = phase("decode", 0, 100, {{"decode"}});
  const trace::LaunchId launched = launch(decode, 0, 2);
  run(decode, launched, 0, 3000);
  run(decode, launched, 1000, 4000);
  const Totals totals = summarize().totals;
  EXPECT_NEAR(totals.phase("decode")->split.kernels_ms, 4, kTolerance);
  EXPECT_NEAR(totals.phase("decode")->split.overlap_ms, 2, kTolerance);
  EXPECT_NEAR(totals.kernels.at(0).total_ms, 6, kTolerance);
}

TEST_F(DeviceTest, ASurerSnapshotDoesNotMakeAQueuesKernelsOverlap) {
  writer.write(trace::ClockSnapshot{5, kDeviceAhead + 1'000'000 * kUs, 1'000'040 * kUs, 50 * kUs});
  const trace::PhaseId decode = phase("decode", 1'000'000, 1'000'300, {{"decode"}});
  run(decode, launch(decode, 1'000'000), 1'000'000, 1'000'030);
  writer.write(trace::ClockSnapshot{5, kDeviceAhead + 1'000'031 * kUs, 1'000'041 * kUs, kUs});
  for (trace::Ticks from = 1'000'032; from < 1'000'132; from += 10)
    run(decode, launch(decode, 1'000'001), from, from + 5);
  const TimeSplit split = summarize().totals.phase("decode")->split;
  EXPECT_NEAR(split.kernels_ms, 0.08, 1e-4);
  EXPECT_NEAR(split.overlap_ms, 0, 1e-4);
}

TEST_F(DeviceTest, TimeAfterTheWorkInWhichTheProgramWasAwayIsNobodys) {
  const trace::PhaseId decode = phase("decode", 0, 9010, {{"decode"}});
  run(decode, launch(decode, 0), 0, 2000);
  writer.write(
      trace::Span{thread, trace::SpanKind::kResultUnclaimed, {}, decode, 100 * kUs, 8900 * kUs});
  EXPECT_NEAR(summarize().totals.phase("decode")->total_ms, 2.01, kTolerance);
}

TEST_F(DeviceTest, WorkThatNeverReportsBackIsUnobservedAndNotIdle) {
  const trace::PhaseId decode = phase("decode", 0, 5000, {{"decode"}});
  run(decode, launch(decode, 1000, 3), 1000, 2000);
  const Summary summary = summarize();
  EXPECT_NEAR(summary.totals.phase("decode")->split.unobserved_ms, 3, kTolerance);
  EXPECT_FALSE(summary.totals.gpu_use.at(0).idle_ms);
  EXPECT_EQ(summary.missing_times.at(0).events, 2);
}

TEST_F(DeviceTest, MissingWorkIsNeverIdleTimeHoweverLongAgo) {
  const trace::PhaseId first = phase("prefill", 0, 5000, {{"prefill"}});
  run(first, launch(first, 1000, 2), 1000, 2000);
  for (trace::Ticks time = 5000; time < 10'000; ++time) phase("other", time, time + 1);
  EXPECT_NEAR(summarize().totals.phase("prefill")->split.unobserved_ms, 4, kTolerance);
}

TEST_F(DeviceTest, WithoutPhasesIdleTimeIsUnknownOnceWorkIsMissing) {
  run(0, launch(0, 0), 0, 1000);
  run(0, launch(0, 0), 3000, 4000);
  EXPECT_NEAR(summarize().totals.gpu_use.at(0).idle_ms.value_or(0), 2, kTolerance);
  launch(0, 1000);
  EXPECT_FALSE(summarize().totals.gpu_use.at(0).idle_ms);
}

TEST_F(DeviceTest, AKernelThatSeemsToPrecedeItsLaunchWidensTheErrorBound) {
  run(0, launch(0, 1500), 1000, 2000);
  EXPECT_NEAR(summarize().gpus.at(0).clock_error_ms.value_or(0), 0.5, kTolerance);
}

// A minute of a clock that runs 40 ppm fast, seen only through calls of 2 to 200 us.
TEST(DeviceClock, FollowsDriftWithinTheStatedBound) {
  constexpr std::uint64_t kStepNs = 3'000'000;
  const auto device_ns = [](std::uint64_t host_ns) {
    return 7'000'000'000 + host_ns + host_ns / 25'000;
  };
  std::mt19937_64 random(1);
  probe::gpu::ClockFit fit;
  trace::Clocks clocks;
  double widest_late_bound = 0;
  for (std::uint64_t host_ns = kStepNs; host_ns < 60'000'000'000; host_ns += kStepNs) {
    EXPECT_TRUE(fit.add(device_ns(host_ns), host_ns - 1000 - random() % 99'000,
                        host_ns + 1000 + random() % 99'000));
    if (const auto snapshot = fit.take_snapshot(1)) {
      clocks.add(
          {1, snapshot->ticks, static_cast<std::int64_t>(snapshot->host_ns), snapshot->error_ns});
    }
    const auto [ns, error_ns] = clocks.place_device_time(1, device_ns(host_ns));
    ASSERT_NEAR(ns, static_cast<double>(host_ns), error_ns);
    if (host_ns > 5'000'000'000) widest_late_bound = std::max(widest_late_bound, error_ns);
  }
  EXPECT_LT(widest_late_bound, 30'000);  // the drift alone comes to 2,400,000
}

TEST(DeviceClock, StartsOverWhenAClockJumps) {
  probe::gpu::ClockFit fit;
  EXPECT_TRUE(fit.add(1000, 5000, 5100));
  EXPECT_FALSE(fit.add(2000, 9'000'000, 9'000'100));
  EXPECT_EQ(fit.take_snapshot(1).value_or(abi::ClockRecord{}).host_ns, 9'000'050);
}

class QueueingTest : public DeviceTest {
 protected:
  QueueingTest() {
    const trace::StringId provider = writer.intern("CUDA");
    const trace::KernelId node = writer.intern(
        trace::Kernel{writer.intern("node"), writer.intern("MatMul"), 0, provider, provider});
    writer.write(trace::KernelSpan{thread, node, decode, 0, 0, 900 * kUs});
  }

  trace::PhaseId decode = phase("decode", 0, 1000, {{"decode"}});
};

TEST_F(QueueingTest, AnOpThatQueuedTheGpusKernelsHasNoShareBesideThem) {
  run(decode, launch(decode, 100), 200, 800);
  const Summary summary = summarize();
  EXPECT_NEAR(summary.totals.phase("decode")->split.kernels_ms, 0.6, kTolerance);
  EXPECT_EQ(summary.totals.phase("decode")->split.overlap_ms, 0);
  EXPECT_EQ(summary.totals.ops.at(0).op, "MatMul");
  EXPECT_EQ(summary.totals.ops.at(0).percent, std::nullopt);
  EXPECT_NEAR(summary.totals.ops.at(1).percent.value_or(0), 60, kTolerance);
  const Table table = schema::table_by("op", summary);
  EXPECT_EQ(table.rows.at(0).at(table.place_of("percent")), Value());
  EXPECT_EQ(table.rows.at(0).at(table.place_of("queueing")), Value("yes"));
  EXPECT_EQ(top_ops(summary.totals, 4).at(0).ops.size(), 1);
}

TEST_F(QueueingTest, NodesOnTheCpuBesideTheGpusKernelsShareThatTime) {
  run(decode, launch(decode, 100), 100, 900);
  span(decode, "left to the CPU", 100, 900);
  double percent = 0;
  for (const OpTotal& op : summarize().totals.ops) percent += op.percent.value_or(0);
  EXPECT_NEAR(percent, 80, kTolerance);
}

TEST_F(QueueingTest, WithoutTheGpusKernelsTheOpStandsForThem) {
  const Totals totals = summarize().totals;
  EXPECT_NEAR(totals.phase("decode")->split.kernels_ms, 0.9, kTolerance);
  EXPECT_NEAR(totals.ops.at(0).percent.value_or(0), 90, kTolerance);
}

}  // namespace
}  // namespace lmprof::analysis
