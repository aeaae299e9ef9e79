// The findings about work that was not needed, and when a server's requests arrived.
#include <gmock/gmock.h>

#include "trace/quantities.h"
#include "unit/scratch_trace.h"

namespace lmprof::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// A prompt's token takes 2 ms, and an answer's 10.
class WorkloadTest : public ::testing::Test, protected testing::ScratchTrace {
 protected:
  static constexpr trace::Ticks kMs = 1000;

  void step(const char* name, const std::vector<testing::Part>& parts, trace::Ticks ms,
            std::uint32_t padding = 0) {
    const trace::PhaseId id = begin(name, now_ms * kMs, parts);
    std::uint32_t tokens = 0;
    for (const testing::Part& part : parts) tokens += part.tokens;
    if (!parts.empty()) span(id, "product", now_ms * kMs, (now_ms + ms) * kMs);
    now_ms += ms;
    writer.write(
        trace::PhaseEnd{id, thread, now_ms * kMs * kUs, 0, tokens, 1, false, false, padding});
  }

  void prompt(std::uint32_t tokens, std::uint32_t padding = 0) {
    step("prefill", {{"prefill", 0, tokens}}, trace::Ticks{2} * (tokens + padding), padding);
    depth = static_cast<std::int32_t>(tokens);
  }

  void answer(int tokens) {
    for (int made = 0; made < tokens; ++made) step("decode", {{"decode", depth++}}, 10);
  }

  void request(std::uint32_t prompt_tokens, int answer_tokens) {
    prompt(prompt_tokens);
    answer(answer_tokens);
  }

  void waited(std::uint64_t from_ms, std::uint64_t to_ms) {
    writer.write(trace::Unanswered{from_ms * kMs * kUs, to_ms * kMs * kUs});
  }

  void count(std::int32_t pid, const trace::Quantity& quantity, double value) {
    const trace::TrackId track =
        writer.intern(trace::Track{.kind = trace::TrackKind::kSensor, .pid = pid});
    writer.write(trace::Counter{track, writer.intern(quantity.name), writer.intern(quantity.unit),
                                now_ms * kMs * kUs, value});
  }

  std::vector<std::string> ids() {
    summary = summarize();
    std::vector<std::string> found;
    found.reserve(summary.findings.size());
    for (const Finding& finding : summary.findings) found.push_back(finding.id);
    return found;
  }

  trace::Ticks now_ms = 0;
  std::int32_t depth = 0;
  Summary summary;
};

TEST_F(WorkloadTest, AnOrdinaryRequestIsNoFinding) {
  request(400, 150);
  EXPECT_THAT(ids(), IsEmpty());
}

TEST_F(WorkloadTest, ALongPrompt) {
  request(1500, 10);
  ASSERT_THAT(ids(), ElementsAre("long-prompts"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 3000, 1e-3);
  EXPECT_THAT(summary.findings[0].message, HasSubstr("about 1500 new tokens take 97%"));
}

TEST_F(WorkloadTest, PaddingIsNamedInPlaceOfThePromptsLength) {
  prompt(600, 900);
  ASSERT_THAT(ids(), ElementsAre("padding"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 1800, 1e-3);
}

TEST_F(WorkloadTest, LongAnswersThatStopAtALimit) {
  for (int each = 0; each < 2; ++each) request(10, 300);
  ASSERT_THAT(ids(), ElementsAre("long-answers"));
  EXPECT_THAT(summary.findings[0].message, HasSubstr("2 stop at the same length"));
}

TEST_F(WorkloadTest, OnlyTheAnswerThatEndedCountsAsPastItsEnd) {
  request(10, 20);
  writer.write(trace::SequenceChange{context, trace::SequenceChange::Kind::kTextEnded});
  answer(80);
  request(10, 50);
  ASSERT_THAT(ids(), ElementsAre("past-the-end"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 800, 1e-3);
}

TEST_F(WorkloadTest, Beams) {
  prompt(10);
  for (; depth < 30; ++depth)
    step("decode", {{"decode", depth, 1, 0}, {"decode", depth, 1, 1}, {"decode", depth, 1, 2}}, 30);
  ASSERT_THAT(ids(), ElementsAre("beam-search"));
  EXPECT_THAT(summary.findings[0].message, HasSubstr("60 tokens, 40 went"));
}

TEST_F(WorkloadTest, BeamsThatEachHaveThePromptEvaluated) {
  step("prefill", {{"prefill", 0, 100, 0}, {"prefill", 0, 100, 1}}, 1000);
  for (depth = 100; depth < 110; ++depth) {
    step("sampling", {{"sampling", depth}}, 0);
    step("decode", {{"decode", depth, 1, 0}, {"decode", depth, 1, 1}}, 20);
  }
  ASSERT_THAT(ids(), ElementsAre("beam-search"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 600, 1e-3);
}

TEST_F(WorkloadTest, ABatchWhoseSamplingIsNotSeenHasNoBeams) {
  prompt(10);
  step("sampling", {{"sampling", depth}}, 0);
  answer(1);
  step("prefill", {{"prefill", 0, 10, 0}, {"prefill", 0, 10, 1}}, 40);
  for (depth = 10; depth < 60; ++depth)
    step("decode", {{"decode", depth, 1, 0}, {"decode", depth, 1, 1}}, 20);
  EXPECT_THAT(ids(), IsEmpty());
}

TEST_F(WorkloadTest, ThreadsThatAreKeptOnOneCore) {
  for (const char* key : {"settings.threads", "device.usable_cpus"})
    writer.write(trace::Property{context, writer.intern(key), {}, 2});
  for (const double done : {0, 1}) {
    count(7, trace::quantities::kAllowedCpus, 1);
    count(7, trace::quantities::kRunQueueDelay, 500 * done);
    if (done == 0) answer(100);
  }
  ASSERT_THAT(ids(), ElementsAre("oversubscribed"));
  EXPECT_THAT(summary.findings[0].message, HasSubstr("their affinity allows 1 CPU"));
}

TEST_F(WorkloadTest, RequestsInARowCouldShareABatch) {
  for (int each = 0; each < 10; ++each) request(8, 10);
  EXPECT_THAT(ids(), ElementsAre("one-at-a-time"));
}

TEST_F(WorkloadTest, TheTurnsOfAChatCouldNot) {
  for (std::uint32_t turn = 0; turn < 10; ++turn) request(8 + 14 * turn, 10);
  EXPECT_THAT(ids(), IsEmpty());
}

TEST_F(WorkloadTest, NorCouldRequestsThatComeSeldom) {
  for (int each = 0; each < 10; ++each, now_ms += 500) request(8, 10);
  EXPECT_THAT(ids(), IsEmpty());
}

TEST_F(WorkloadTest, AContextThatIsFarLargerThanItsUse) {
  writer.write(trace::Property{context, writer.intern("settings.context_size"), {}, 100'000});
  step("load", {}, 50);
  count(7, trace::quantities::kWeights, 1e8);
  step("load", {}, 1000);
  count(7, trace::quantities::kKvCache, 3e9);
  request(90, 10);
  ASSERT_THAT(ids(), ElementsAre("oversized-context"));
  EXPECT_NEAR(summary.findings[0].cost_ms, 999, 1e-3);
}

TEST_F(WorkloadTest, TheKernelsWorkBetweenRequestsIsOutsideTheModel) {
  writer.write(trace::RecordingBegin{});
  request(10, 10);
  for (const double done : {0, 1}) {
    count(7, trace::quantities::kSystemTime, 900 * done);
    count(7, trace::quantities::kMinorFaults, 400'000 * done);
    now_ms += done == 0 ? 1000 : 0;
  }
  request(10, 10);
  writer.write(trace::RecordingEnd{now_ms * kMs * kUs});
  ASSERT_THAT(ids(), ElementsAre("outside-the-model"));
  EXPECT_THAT(summary.findings[0].message,
              HasSubstr("900 ms of it is in the kernel, which hands out fresh memory"));
}

TEST_F(WorkloadTest, AConnectionWaitsForAnotherRequest) {
  request(10, 148);
  request(10, 8);
  waited(0, 1480);
  waited(300, 1550);
  ASSERT_THAT(ids(), ElementsAre("queueing"));
  EXPECT_NEAR(summary.requests.at(1).queued_ms.value(), 1200, 1e-3);
  EXPECT_NEAR(summary.findings[0].cost_ms, 1200, 1e-3);
}

TEST_F(WorkloadTest, RequestsInTurnDoNotQueueThoughTheKernelsClockIsCoarse) {
  for (std::uint64_t from_ms = 0; from_ms < 1500; from_ms += 500) {
    request(10, 48);
    waited(from_ms + 3, from_ms + 450);
  }
  EXPECT_THAT(ids(), IsEmpty());
  EXPECT_EQ(summary.account.stages[Stage::kQueueing], 0);
}

TEST_F(WorkloadTest, AConnectionThatTakesTwoRequestsDoesNotQueueBehindItself) {
  for (int each = 0; each < 2; ++each) request(10, 98);
  waited(0, 1950);
  EXPECT_THAT(ids(), IsEmpty());
}

TEST_F(WorkloadTest, AnIdleEngineIsNoQueue) {
  now_ms = 2000;
  request(10, 48);
  waited(1000, 2450);
  ASSERT_THAT(ids(), ElementsAre("outside-the-model"));
  EXPECT_NEAR(summary.account.stages[Stage::kOutside], 1000, 1e-3);
}

TEST_F(WorkloadTest, ARequestWaitsForItsEnginesProcess) {
  now_ms = 1100;
  count(7, trace::quantities::kMinorFaults, 0);
  now_ms = 2000;
  request(10, 48);
  waited(1000, 2450);
  ids();
  EXPECT_NEAR(summary.account.stages[Stage::kLoading], 1000, 1e-3);
  EXPECT_NEAR(summary.account.stages.total_ms(), 1500, 1e-3);
}

TEST_F(WorkloadTest, ConnectionsThatWereAnsweredAtOtherTimesAreNotItsOwn) {
  now_ms = 2000;
  request(10, 48);
  waited(100, 1500);
  waited(200, 9000);
  waited(2100, 2450);
  ids();
  EXPECT_EQ(summary.requests.at(0).queued_ms, std::nullopt);
}

}  // namespace
}  // namespace lmprof::analysis
