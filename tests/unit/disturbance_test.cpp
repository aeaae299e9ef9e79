// What diff, tune and predict make of runs that something else slowed.
#include "experiment/harness/disturbance.h"

#include <gmock/gmock.h>

#include "experiment/diff/comparison.h"
#include "experiment/tune/search.h"
#include "trace/quantities.h"

namespace lmprof {
namespace {

using diff::Gate;

// 100 tokens, of which every other is longer by `scatter`, and the others shorter.
analysis::Summary generation(double token_ms, double scatter = 0) {
  analysis::Summary summary;
  summary.totals.phases = {{.name = analysis::kDecode, .tokens = 100, .total_ms = 100 * token_ms}};
  for (int token = 0; token < 100; ++token)
    summary.tokens.push_back(
        {.latency_ms = token_ms * (token % 2 == 0 ? 1 + scatter : 1 - scatter)});
  summary.memory.peak_bytes = token_ms * 1e9;
  return summary;
}

analysis::Summary with_finding(analysis::Summary summary, double cost_ms,
                               const char* id = "competing-load") {
  summary.findings.push_back({.id = id, .cost_ms = cost_ms});
  return summary;
}

TEST(Disturbance, IsWhatCameFromOutside) {
  const auto excess = [](const analysis::Summary& summary, bool was_cooled = false) {
    return harness::Disturbance(summary, was_cooled).excess_in("decode");
  };
  EXPECT_EQ(excess(with_finding(generation(10), 200, "oversubscribed")), 0);
  EXPECT_DOUBLE_EQ(excess(with_finding(generation(10), 200)), 0.2);
  EXPECT_DOUBLE_EQ(excess(with_finding(generation(10), 300, "thermal-throttling")), 0.3);
  EXPECT_EQ(excess(with_finding(generation(10), 300, "thermal-throttling"), true), 0);
  analysis::Summary stopped = generation(10);
  stopped.totals.phases.push_back({.name = "decode-paused", .total_ms = 5000});
  EXPECT_DOUBLE_EQ(excess(stopped), 0.99);
  EXPECT_EQ(harness::Disturbance(stopped).excess_in("memory"), 0);
}

TEST(Disturbance, CountsEveryThreadAndAPromptThatTheFindingLeftOut) {
  analysis::Summary summary = with_finding(generation(10), 200);
  summary.segments = {{.number = 1, .properties = {{"settings.threads", std::int64_t{2}}}}};
  summary.totals.phases.push_back({.name = analysis::kPrefill, .total_ms = 10000});
  summary.totals.sensors = {{.quantity = std::string(trace::quantities::kRunQueueDelay.name),
                             .phase = analysis::kPrefill,
                             .total = 3000}};
  EXPECT_DOUBLE_EQ(harness::Disturbance(summary).excess_in("decode"), 0.4);
  EXPECT_DOUBLE_EQ(harness::Disturbance(summary).excess_in("first-token"), 0.6);
}

// The base and the new in turn, against a limit of 5%.
diff::Comparison gated(const std::vector<analysis::Summary>& runs,
                       const char* metric = "inference") {
  std::vector<diff::Sample> samples;
  samples.reserve(runs.size());
  for (const analysis::Summary& run : runs)
    samples.push_back(diff::sample_of(run, "run", samples.size() % 2 == 1));
  return diff::compare(samples, {.metric = metric, .fail_above_percent = 5}, stats::Looks::kOnce);
}

TEST(GateOnOnePair, IsDecidedOnlyFarBeyondTheScatter) {
  EXPECT_EQ(gated({generation(10, 0.04), generation(10, 0.04)}).gate(), Gate::kUndecided);
  EXPECT_EQ(gated({generation(10, 0.04), generation(16, 0.04)}).gate(), Gate::kUndecided);
  EXPECT_EQ(gated({generation(10, 0.04), generation(5, 0.04)}).gate(), Gate::kPassed);
  EXPECT_EQ(gated({generation(10), generation(10.8)}).gate(), Gate::kUndecided);
  EXPECT_EQ(gated({generation(10), generation(13)}).gate(), Gate::kFailed);
  EXPECT_EQ(gated({generation(10), generation(20, 0.6)}).gate(), Gate::kUndecided);
  const diff::Comparison doubled = gated({generation(10, 0.04), generation(20, 0.04)});
  EXPECT_EQ(doubled.gate(), Gate::kFailed);
  EXPECT_EQ(doubled.headline.verdict, stats::Verdict::kSlower);
}

TEST(GateOnOnePair, ExpectsMoreNoiseOfALonePrompt) {
  const auto prompt = [](double ms, std::size_t count = 1) {
    analysis::Summary summary;
    summary.totals.phases = {{.name = analysis::kPrefill, .tokens = 40, .total_ms = ms}};
    summary.batches.assign(count, {.phase = analysis::kPrefill, .total_ms = ms, .tokens = 40});
    return summary;
  };
  EXPECT_EQ(gated({prompt(25), prompt(73)}).gate(), Gate::kUndecided);
  EXPECT_EQ(gated({prompt(250), prompt(730)}).gate(), Gate::kFailed);
  EXPECT_EQ(gated({prompt(250), prompt(400)}).gate(), Gate::kUndecided);
  EXPECT_EQ(gated({prompt(250, 5), prompt(400, 5)}).gate(), Gate::kFailed);
}

TEST(GateOnOnePair, NeitherFailsNorPassesByADisturbance) {
  const analysis::Summary slowed = with_finding(generation(30), 2000);
  EXPECT_EQ(gated({generation(10), slowed}).gate(), Gate::kUndecided);
  EXPECT_EQ(gated({slowed, generation(15)}).gate(), Gate::kUndecided);
  EXPECT_EQ(gated({generation(10), with_finding(generation(30), 500)}).gate(), Gate::kFailed);
}

TEST(GateOnOnePair, HoldsMemoryToItsOwnSmallNoise) {
  EXPECT_EQ(gated({generation(10), generation(10, 0.5)}, "memory").gate(), Gate::kPassed);
  EXPECT_EQ(gated({generation(10), with_finding(generation(11), 900)}, "memory").gate(),
            Gate::kFailed);
}

// Five pairs, with the same disturbance in each run of a side.
std::vector<analysis::Summary> five_pairs(double new_ms, double new_lost_ms,
                                          double base_lost_ms = 0) {
  std::vector<analysis::Summary> runs;
  for (const double noise : {1.0, 1.002, 0.999, 1.001, 0.998}) {
    for (const auto& [ms, lost] :
         {std::pair(10 * noise, base_lost_ms), {new_ms / noise, new_lost_ms}})
      runs.push_back(lost > 0 ? with_finding(generation(ms), lost) : generation(ms));
  }
  return runs;
}

TEST(DisturbedDiff, HasNoVerdictThatTheLostTimeCouldExplain) {
  ASSERT_EQ(gated(five_pairs(15, 0)).headline.verdict, stats::Verdict::kSlower);
  ASSERT_EQ(gated(five_pairs(10, 0)).headline.verdict, stats::Verdict::kSame);
  for (const auto& runs : {five_pairs(15, 550), five_pairs(10, 300, 300), five_pairs(8, 0, 400)}) {
    const diff::Comparison comparison = gated(runs);
    EXPECT_EQ(comparison.headline.verdict, stats::Verdict::kInconclusive);
    EXPECT_EQ(comparison.gate(), Gate::kUndecided);
    EXPECT_THAT(comparison.causes, ::testing::IsEmpty());
    EXPECT_THAT(comparison.notes[0], ::testing::HasSubstr("other work competed for the cores"));
  }
  EXPECT_EQ(gated(five_pairs(30, 550)).gate(), Gate::kFailed);
}

TEST(DisturbedDiff, GoesByTheCalmRunsWhereThereAreEnough) {
  std::vector<analysis::Summary> runs = five_pairs(10, 0);
  runs[1] = runs[5] = with_finding(generation(25), 1500);
  const diff::Comparison comparison = gated(runs);
  EXPECT_EQ(comparison.headline.verdict, stats::Verdict::kSame);
  EXPECT_NEAR(comparison.headline.now, 1000, 5);
  EXPECT_EQ(comparison.disturbed_runs, 2);
}

TEST(DisturbedSearch, LeavesARivalInDoubtUntilItHasACalmRun) {
  std::vector<tune::Timing> timings = {{0, 0, 10}, {1, 0, 22, 0.8}, {2, 0, 50, 0.3}, {3, 0, 11}};
  EXPECT_THAT(tune::in_doubt({0, 1, 2, 3}, 0, timings), ::testing::ElementsAre(1));
  timings.push_back({1, 0, 6});
  EXPECT_THAT(tune::costs_by_variant(timings).at(1), ::testing::ElementsAre(6));
  EXPECT_THAT(tune::in_doubt({0, 1, 2, 3}, 1, timings), ::testing::IsEmpty());
}

}  // namespace
}  // namespace lmprof
