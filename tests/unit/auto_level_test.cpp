// A program that takes 10 ms a token, and whose 100 ops take 40 µs more each when they are timed.
#include <gtest/gtest.h>

#include <random>

#include "unit/engine_facts.h"

namespace lmprof::analysis {
namespace {

class AutoLevelTest : public ::testing::Test, protected testing::Facts {
 protected:
  // Six tenths of it are in its ops, which `stall_us` is not.
  void evaluate(std::uint32_t tokens, trace::Ticks us, bool is_timed, trace::Ticks stall_us = 0,
                const char* op_name = "product") {
    const trace::Ticks begin = now_us;
    const auto write_last_op = [&](trace::PhaseId phase) {
      const trace::KernelId norm = writer.intern(trace::Kernel{writer.intern("norm")});
      if (is_timed && last_op_us > 0)
        writer.write(
            trace::KernelSpan{thread, norm, phase, 0, (begin + us) * kUs, last_op_us * kUs});
    };
    const trace::PhaseId id = write(
        {.context = context,
         .detail = is_timed ? trace::PhaseDetail::kKernels : trace::PhaseDetail::kKernelsLeftOut,
         .sequences = {part(0, position_, tokens,
                            position_ == 0 ? trace::Input::kGiven : trace::Input::kSampled)},
         .purpose = position_ == 0 ? trace::Purpose::kPrompt : trace::Purpose::kStep,
         .untouched = !is_timed},
        "evaluate", us + stall_us + (is_timed ? 4000 : 0), false, [&] {
          if (!ops_come_late) write_last_op(last_phase);
        });
    if (ops_come_late) write_last_op(id);
    for (trace::Ticks op = 0; is_timed && op < 100; ++op)
      span(id, op_name, begin + op * us / 100, begin + op * us / 100 + us * 6 / 1000);
    for (const NamedStep& step : is_timed ? named_steps : std::vector<NamedStep>()) {
      writer.write(trace::Span{thread, trace::SpanKind::kStep, writer.intern(step.name), id,
                               (begin + step.begin_us) * kUs, step.us * kUs});
    }
    now_us += is_timed ? 2000 : 0;  // for writing a profile
    sample(0, position_ += position_ == 0 ? static_cast<std::int32_t>(tokens) : 1);
  }

  Summary run_with_stall_in(int stalled_step) {
    evaluate(16, 50'000, true);
    for (int step = 0; step < 10; ++step)
      evaluate(1, 10'000, step % 3 == 0 && step < 9, step == stalled_step ? 900'000 : 0);
    return summarize();
  }

  struct NamedStep {
    const char* name;
    trace::Ticks begin_us;
    trace::Ticks us;
  };
  std::vector<NamedStep> named_steps;
  trace::Ticks last_op_us = 0;
  bool ops_come_late = false;
  int first_timed_step = 0;

  // Every 25th of 200 steps is timed. Their last op takes 20 µs, and 1 ms more in the `slow` ones.
  double last_ops_ms(Range slow, const Filter& filter = {}) {
    evaluate(16, 50'000, true);
    for (int step = 0; step < 200; ++step) {
      const trace::Ticks more_us = slow.contains(step) ? 1000 : 0;
      last_op_us = 20 + more_us;
      evaluate(1, 10'000, step % 25 == first_timed_step, more_us);
    }
    const std::vector<KernelTotal> kernels = summarize(filter).totals.kernels;
    return std::ranges::find(kernels, "norm", &KernelTotal::name)->total_ms;
  }

  // A timed step has 6 ms of ops within its first 10, and 8 ms of host work, where others have 4.
  std::map<std::string, double> ms_by_step(int stalled_step = -1) {
    const Summary summary = run_with_stall_in(stalled_step);
    std::map<std::string, double> ms;
    for (const NamedTotal& step : summary.totals.phase(kDecode)->steps)
      ms[step.name] = step.total_ms;
    return ms;
  }

 private:
  std::int32_t position_ = 0;
};

TEST_F(AutoLevelTest, SpeedsAreThoseOfTheUntouchedSteps) {
  const Summary summary = run_with_stall_in(-1);
  const Totals& totals = summary.totals;
  EXPECT_NEAR(totals.phase(kDecode)->tokens_per_second.value_or(0), 100, 1e-6);
  EXPECT_NEAR(totals.token_latency.value_or(Percentiles()).p99_ms, 10.01, 1e-6);
  EXPECT_EQ(totals.token_latency.value_or(Percentiles()).count, 10);
  EXPECT_NEAR(totals.phase(kPrefill)->total_ms, 50, 1e-6);
  EXPECT_NEAR(totals.first_token.value_or(Percentiles()).p50_ms, 50.01, 1e-6);
  EXPECT_NEAR(summary.requests.at(0).total_ms, 150.11, 1e-6);
  EXPECT_NEAR(summary.wall_time.value_or(WallTime()).probe_ms, 16, 1e-6);
}

// Steps of 0.4 s that vary by 10 ms, of which timing costs 4.
class NoisyStepsTest : public AutoLevelTest {
 protected:
  double probe_ms_after(int steps) {
    std::mt19937 random(1);
    std::normal_distribution<double> us(400'000, 10'000);
    evaluate(16, 50'000, true);
    for (int step = 0; step < steps; ++step)
      evaluate(1, static_cast<trace::Ticks>(us(random)), step % 3 == 0);
    return summarize().wall_time.value_or(WallTime()).probe_ms;
  }
};

TEST_F(NoisyStepsTest, ACostThatIsLostInTheNoiseIsNotReported) { EXPECT_EQ(probe_ms_after(18), 0); }

TEST_F(NoisyStepsTest, NorIsOneOfTooFewStepsToShowTheNoise) { EXPECT_EQ(probe_ms_after(4), 0); }

TEST_F(NoisyStepsTest, TheNoiseOfManyStepsIsNotAddedToTheCost) {
  EXPECT_NEAR(probe_ms_after(3000), 4 * 1001, 800);
}

TEST_F(AutoLevelTest, TheProbesCostIsAtLeastWhatWasMeasured) {
  EXPECT_NEAR(run_with_stall_in(-1).recording.probe_cost_ms, 16, 1e-6);
}

TEST_F(AutoLevelTest, ATimedBatchEndsWhenItReallyDid) {
  const BatchRow prefill = run_with_stall_in(-1).batches.at(0);
  EXPECT_NEAR(prefill.total_ms, 50, 1e-6);
  EXPECT_NEAR(prefill.end_ms - prefill.begin_ms, 54, 1e-6);
}

TEST_F(AutoLevelTest, OpsAreScaledUpToAllSteps) {
  const Summary summary = run_with_stall_in(-1);
  const PhaseTotal& decode = *summary.totals.phase(kDecode);
  EXPECT_EQ(decode.timed_count, 3);
  EXPECT_NEAR(decode.split.kernels_ms, 60, 1e-6);
  EXPECT_NEAR(decode.split.host_ms, 40, 1e-6);
  const OpTotal& op = summary.totals.ops.at(0);
  EXPECT_EQ(op.count, 1000);
  EXPECT_NEAR(op.ms_per_token.value_or(0), 6, 1e-6);
  EXPECT_NEAR(op.percent.value_or(0), 60, 1e-6);
}

TEST_F(AutoLevelTest, OnlyTheHostWorkInANamedStepHoldsTheCostOfTiming) {
  named_steps = {{"host", 10'000, 4000}, {"op", 0, 60}, {"both", 0, 10'000}};
  const auto ms = ms_by_step();
  EXPECT_NEAR(ms.at("host"), 20, 1e-6);
  EXPECT_NEAR(ms.at("op"), 0.6, 1e-6);
  EXPECT_NEAR(ms.at("both"), 60 + 20, 1e-6);
}

TEST_F(AutoLevelTest, AStepAroundAllWorkLastsAsLongAsItsPhase) {
  named_steps = {{"all", 0, 14'000}};
  EXPECT_NEAR(ms_by_step().at("all"), 100, 1e-6);
}

TEST_F(AutoLevelTest, AStallInAnUntouchedStepIsNoNamedSteps) {
  named_steps = {{"host", 10'000, 4000}};
  EXPECT_LE(ms_by_step(9).at("host"), 40 + 1e-6);
}

TEST_F(AutoLevelTest, AStallInATimedStepStaysTheProgramsAndIsNoOps) {
  const PhaseTotal decode = *run_with_stall_in(0).totals.phase(kDecode);
  EXPECT_NEAR(decode.total_ms, 1000, 1e-6);
  EXPECT_NEAR(decode.split.kernels_ms, 60, 1e-6);
}

TEST_F(AutoLevelTest, NorIsOneInAnUntouchedStep) {
  const PhaseTotal decode = *run_with_stall_in(9).totals.phase(kDecode);
  EXPECT_NEAR(decode.split.kernels_ms, 60, 1e-6);
  EXPECT_GT(decode.split.host_ms, 939);
}

TEST_F(AutoLevelTest, ARareSizeIsNotScaledUpWithACommonOne) {
  evaluate(16, 50'000, true);
  for (int step = 0; step < 100; ++step) evaluate(1, 10'000, step == 50);
  evaluate(2, 15'000, true, 0, "rare");
  std::map<std::string, KernelTotal> ops;
  for (const KernelTotal& kernel : summarize().totals.kernels) {
    if (kernel.phase == kDecode) ops[kernel.name] = kernel;
  }
  EXPECT_EQ(ops["rare"].count, 100);
  EXPECT_NEAR(ops["rare"].total_ms, 9, 1e-6);
  EXPECT_EQ(ops["product"].count, 10'000);
  EXPECT_NEAR(ops["product"].total_ms, 600, 1e-6);
}

TEST_F(AutoLevelTest, AnOpThatStalledOnceIsNotTakenToStallAlways) {
  evaluate(16, 50'000, true);
  for (int step = 0; step < 100; ++step)
    evaluate(1, step == 50 ? 500'000 : 10'000, step % 25 == 0, 0,
             step == 50 ? "stalled" : "product");
  const std::vector<KernelTotal> kernels = summarize().totals.kernels;
  EXPECT_EQ(kernels.at(0).name, "product");
  EXPECT_NEAR(kernels.at(0).total_ms, 99 * 6, 1e-6);
  EXPECT_NEAR(kernels.at(1).total_ms, 300, 1e-6);
}

TEST_F(AutoLevelTest, NorIsAShortOneWhoseStallHardlyShowsInItsStep) {
  EXPECT_NEAR(last_ops_ms({50, 51}), 200 * 0.02 + 1, 0.01);
}

TEST_F(AutoLevelTest, NorOneThatIsWrittenAfterItsStepHasEnded) {
  ops_come_late = true;
  EXPECT_NEAR(last_ops_ms({50, 51}), 200 * 0.02 + 1, 0.01);
}

TEST_F(AutoLevelTest, NorOneInTheFirstTimedStep) {
  first_timed_step = 4;
  EXPECT_NEAR(last_ops_ms({4, 5}), 200 * 0.02 + 1, 0.01);
}

// The depth grows twentyfold from the timed step before, which only attention would follow.
TEST_F(AutoLevelTest, NorOneBesideAStepThatHadLittleToAttendTo) {
  evaluate(16, 50'000, true);
  for (int step = 0; step <= 800; ++step) {
    last_op_us = step == 400 ? 1200 : 100;
    evaluate(1, 10'000, step % 400 == 0, last_op_us);
  }
  EXPECT_NEAR(summarize({.phase = kDecode}).totals.kernels.back().total_ms, 800 * 0.1 + 1.2, 0.01);
}

TEST_F(AutoLevelTest, NorOneInTheLastTimedStep) {
  EXPECT_NEAR(last_ops_ms({175, 176}), 200 * 0.02 + 1, 0.01);
}

TEST_F(AutoLevelTest, NorOneInTheFirstTimedStepOfASelection) {
  EXPECT_NEAR(last_ops_ms({50, 51}, {.tokens = Range{31, 131}}), 100 * 0.02 + 1, 0.01);
}

TEST_F(AutoLevelTest, StepsWhoseOnlyTimedOneStalledAreUnobserved) {
  EXPECT_NEAR(last_ops_ms({50, 51}, {.tokens = Range{41, 61}}), 1.02, 0.01);
  const PhaseTotal decode = *summarize({.tokens = Range{41, 61}}).totals.phase(kDecode);
  EXPECT_NEAR(decode.split.unobserved_ms, 19 * 10, 1e-6);
  EXPECT_NEAR(decode.split.kernels_ms + decode.split.host_ms, 10, 1e-6);
}

TEST_F(AutoLevelTest, AnOpThatStaysSlowHasNotStalled) {
  EXPECT_NEAR(last_ops_ms({138, 200}), 200 * 0.02 + 62, 0.01);
}

TEST_F(AutoLevelTest, EarlyStepsCountNoMoreForBeingTimedMoreOften) {
  const std::set timed = {0, 3, 8, 17, 34, 67, 132, 261};
  evaluate(16, 50'000, true);
  for (int step = 0; step <= 261; ++step) evaluate(1, 10'000 + 100 * step, timed.contains(step));
  const PhaseTotal decode = *summarize().totals.phase(kDecode);
  EXPECT_NEAR(decode.split.kernels_ms / decode.total_ms, 0.6, 0.01);
}

}  // namespace
}  // namespace lmprof::analysis
