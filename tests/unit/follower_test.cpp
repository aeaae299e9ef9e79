// Follows a trace while it is written, and compares the result with the report of that trace.
#include "live/follower.h"

#include <gtest/gtest.h>
#include <malloc.h>

#include "unit/engine_facts.h"

namespace lmprof::live {
namespace {

class FollowerTest : public ::testing::Test, protected testing::Facts {
 protected:
  static constexpr trace::Ticks kOps = 10;
  static constexpr trace::Ticks kTimingUs = 400;  // what timing all ops of a step costs

  // Six tenths of `us` are in the step's ops.
  void step(trace::PhaseBegin begin, trace::Ticks us, bool is_timed,
            const std::string& op_name = "product") {
    begin.detail = is_timed ? trace::PhaseDetail::kKernels : trace::PhaseDetail::kKernelsLeftOut;
    begin.untouched = !is_timed;
    const trace::Ticks begin_us = now_us;
    const trace::PhaseId id = write(std::move(begin), "evaluate", us + (is_timed ? kTimingUs : 0));
    const trace::KernelId op = writer.intern(trace::Kernel{.name = writer.intern(op_name)});
    for (trace::Ticks place = 0; is_timed && place < kOps; ++place) {
      writer.write(trace::KernelSpan{thread, op, id, 0, (begin_us + place * us / kOps) * kUs,
                                     us * kUs * 6 / 10 / kOps});
    }
  }

  void prompt(std::uint32_t tokens, const std::string& op_name = "product") {
    change(trace::SequenceChange::Kind::kRemoved);
    step({.context = context, .sequences = {part(0, 0, tokens, trace::Input::kGiven)}}, 50'000,
         true, op_name);
    sample(0, position_ = static_cast<std::int32_t>(tokens));
  }

  void decode(bool is_timed, trace::Ticks us = 10'000) {
    step({.context = context, .sequences = {part(0, position_, 1, trace::Input::kSampled)}}, us,
         is_timed);
    sample(0, ++position_);
  }

  // A draft model offers three tokens, of which two are accepted.
  void speculate(bool is_timed) {
    for (std::int32_t draft = 0; draft < 3; ++draft) {
      step({.context = context + 1,
            .sequences = {part(0, position_ + draft, 1, trace::Input::kSampled)},
            .role = trace::Role::kDrafts,
            .serves = context},
           2'000, is_timed, "small product");
    }
    step({.context = context, .sequences = {part(0, position_, 4, trace::Input::kSampled, 4)}},
         12'000, is_timed);
    sample(0, ++position_);
    catch_up();  // a chunk may end between two tokens of one evaluation
    sample(0, ++position_);
    sample(0, ++position_);
    change(trace::SequenceChange::Kind::kCut, 0, position_);
  }

  // Also checks that no counter has gone down.
  void catch_up(Clock::duration later = std::chrono::milliseconds(10)) {
    writer.flush();
    if (!follower_) follower_ = std::make_unique<Follower>(file.path());
    Status before = std::exchange(status, follower_->catch_up(now_ += later));
    for (const auto& [labels, ms] : before.op_counters_ms)
      EXPECT_GE(status.op_counters_ms[labels], ms);
    for (const auto& [name, sum] : before.phases)
      EXPECT_GE(status.phases[name].total_ms, sum.total_ms);
  }

  void wait_out() {
    for (int time = 0; time < 4; ++time) catch_up(analysis::kTimeout);
  }

  analysis::Summary expect_the_reports_figures() {
    constexpr double kRounding = 1e-5;
    wait_out();
    analysis::Summary report = summarize();
    EXPECT_EQ(status.phases.size(), report.totals.phases.size());
    for (const analysis::PhaseTotal& phase : report.totals.phases) {
      EXPECT_EQ(status.phases[phase.name].calls, phase.count) << phase.name;
      EXPECT_EQ(status.phases[phase.name].tokens, phase.tokens) << phase.name;
      EXPECT_NEAR(status.phases[phase.name].total_ms, phase.total_ms, kRounding) << phase.name;
    }
    Tokens tokens;
    for (const analysis::TokenRow& token : report.tokens)
      (token.is_first ? tokens.first : tokens.later).add(token.latency_ms);
    for (const auto kind : {&Tokens::first, &Tokens::later}) {
      EXPECT_EQ((status.tokens.*kind).at_most, (tokens.*kind).at_most);
      EXPECT_NEAR((status.tokens.*kind).sum_ms, (tokens.*kind).sum_ms, kRounding);
    }
    EXPECT_EQ(status.ops.size(), report.totals.ops.size());
    for (const analysis::OpTotal& op : report.totals.ops) {
      const OpLabels labels{op.phase.value_or(""), op.op, op.backend};
      EXPECT_NEAR(status.op_counters_ms[labels], op.total_ms, kRounding) << labels[0];
    }
    EXPECT_NEAR(status.ops.at(0).percent.value_or(0), report.totals.ops.at(0).percent.value_or(-1),
                kRounding);
    return report;
  }

  Status status;

 private:
  std::unique_ptr<Follower> follower_;
  Clock::time_point now_ = Clock::now();
  std::int32_t position_ = 0;
};

// As the probe chooses them.
bool is_timed_at_level_auto(int step) {
  return step == 0 || step == 3 || step == 8 || step == 17 || step == 34 || step % 129 == 67;
}

TEST_F(FollowerTest, UntouchedStepsGiveTheReportsFigures) {
  prompt(16);
  catch_up();
  for (int step = 0; step < 300; ++step) {
    decode(is_timed_at_level_auto(step));
    catch_up();
  }
  expect_the_reports_figures();
  EXPECT_NEAR(status.tokens.first.sum_ms, 50.01, 1e-6);
  EXPECT_NEAR(status.ops.at(0).total_ms, 300 * 6, 1e-6);
}

TEST_F(FollowerTest, SpeculationGivesTheReportsFigures) {
  prompt(12);
  for (int step = 0; step < 100; ++step) speculate(is_timed_at_level_auto(step));
  const analysis::Summary report = expect_the_reports_figures();
  EXPECT_EQ(report.totals.drafts.accepted, 200);
  EXPECT_EQ(status.tokens.first.count, 1);
  EXPECT_EQ(status.tokens.later.count, 300);
  // Drafting lies between two evaluations, and is not taken for a cost of timing.
  EXPECT_NEAR(status.tokens.later.sum_ms, 100 * 18.03, 1e-6);
}

TEST_F(FollowerTest, AnOpsCounterStandsStillWhileItsEstimateIsLower) {
  prompt(16);
  for (int step = 0; step <= 100; ++step) decode(step == 0);
  wait_out();
  const double first_estimate_ms = status.ops.at(0).total_ms;
  // Half of the untouched steps now count as this one, whose ops are another's.
  step({.context = context, .sequences = {part(0, 117, 1, trace::Input::kSampled)}}, 10'000, true,
       "other product");
  wait_out();
  EXPECT_LT(status.ops.at(0).total_ms, first_estimate_ms);
  EXPECT_EQ((status.op_counters_ms[{"decode", "product", ""}]), first_estimate_ms);
}

TEST_F(FollowerTest, ALongRunTakesNoMoreMemoryAndLosesNothing) {
  const auto serve = [&](std::uint32_t first, std::uint32_t last) {
    for (std::uint32_t request = first; request < last; ++request) {
      prompt(2 + request);  // each of a new size
      for (int step = 0; step < 8; ++step) decode(step == 0);
      if (request % 50 == 0) catch_up(kFollowingPeriod);
    }
    return mallinfo2().uordblks;
  };
  const std::size_t early_bytes = serve(0, 1100);
  EXPECT_LT(serve(1100, 4400), early_bytes + (4 << 20));
  expect_the_reports_figures();
}

TEST_F(FollowerTest, OpsAfterThe512thShareOneName) {
  for (int op = 0; op < 520; ++op) prompt(2, "op " + std::to_string(op));
  wait_out();
  EXPECT_EQ(status.ops.size(), 513);
  EXPECT_NEAR((status.op_counters_ms[{"prefill", "(other)", ""}]), 8 * 30, 1e-6);
}

TEST_F(FollowerTest, APhaseThatNeverEndsDoesNotHoldItsKernelsForever) {
  const trace::PhaseId id = begin("serving", 0, {});
  const trace::GraphId graph =
      writer.intern(trace::Graph{std::vector<trace::KernelId>(10'000, kernel("product"))});
  for (trace::Ticks run = 0; run < 1000; ++run) {
    writer.write(trace::GraphRun{thread, graph, id, 0, false, run * 10'000,
                                 std::vector<trace::Ticks>(10'000, 1)});
  }
  catch_up();
  EXPECT_GT((status.op_counters_ms[{"serving", "MUL_MAT", "CPU"}]), 0);
  writer.write(trace::PhaseEnd{id, thread, 20'000 * kUs});
  expect_the_reports_figures();
}

}  // namespace
}  // namespace lmprof::live
