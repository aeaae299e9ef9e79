// The ways of engines other than a server, which random_servers_test.cpp plays.
#include "analysis/classifier/classifier.h"

#include <gmock/gmock.h>

#include "unit/engine_facts.h"

namespace lmprof::analysis {
namespace {

using trace::Input;
using trace::Purpose;
using Change = trace::SequenceChange::Kind;

class ClassifierTest : public ::testing::Test, protected testing::Facts {
 protected:
  // Such as "prefill 8, decode 1".
  std::string batches() {
    result = summarize();
    std::string text;
    for (const BatchRow& row : result.batches)
      text += (text.empty() ? "" : ", ") + row.phase + " " + std::to_string(row.tokens.value_or(0));
    return text;
  }

  std::uint64_t tokens_in(const char* name) const { return result.totals.phase(name)->tokens; }

  void step(std::int32_t position, Input input) { batch({part(0, position, 1, input)}); }
  void call(Purpose purpose, std::int32_t position, std::uint32_t tokens,
            std::int32_t sequence = 0) {
    batch({part(sequence, position, tokens, Input::kUnknown, -1)}, purpose);
  }

  Summary result;
};

TEST_F(ClassifierTest, WhatWasUnderWayAtTheStartIsWorkButNoRequest) {
  batch({part(0, 700, 1, Input::kUnderWay), part(1, 2048, 2047, Input::kUnderWay, 0)});
  batch({part(1, 4095, 5, Input::kGiven)});
  sample(1, 4100);
  batch({part(1, 4100, 1, Input::kSampled)});
  sample(1, 4101);
  batch({part(1, 10, 3, Input::kGiven)});
  sample(1, 13);
  EXPECT_EQ(batches(), "mixed 2048, prefill 5, decode 1, prefill 3");
  EXPECT_EQ(tokens_in("prefill"), 2047U + 5 + 3);
  EXPECT_EQ(tokens_in("decode"), 2U);
  ASSERT_EQ(result.requests.size(), 1U);
  EXPECT_EQ(result.requests[0].prompt_tokens, 3U);
  EXPECT_EQ(result.totals.first_token->count, 1U);
}

TEST_F(ClassifierTest, OneMarkIsAWarmUpUnlessTheProgramGoesOnFromIt) {
  step(0, Input::kSpecialTokens);
  change(Change::kRemoved);
  step(0, Input::kSpecialTokens);
  sample(0, 1);
  step(1, Input::kSampled);
  EXPECT_EQ(batches(), "warmup 1, prefill 1, decode 1");
}

TEST_F(ClassifierTest, AnAnswersLastTokenThatWaitsForTheNextTurnIsThatTurnsPrompt) {
  batch({part(0, 0, 8, Input::kGiven)});
  sample(0, 8);
  write({}, "tokenize", 5);  // of another client's text
  step(8, Input::kSampled);
  sample(0, 9);
  now_us += 9'000'000;
  write({}, "tokenize", 5);
  step(9, Input::kSampled);
  batch({part(0, 10, 4, Input::kGiven)});
  sample(0, 14);
  EXPECT_EQ(batches(), "prefill 8, decode 1, prefill 1, prefill 4");
  ASSERT_EQ(result.requests.size(), 2);
  EXPECT_EQ(result.requests[1].prompt_tokens, 5);
  EXPECT_NEAR(result.requests[1].first_token_ms.value_or(0), 2.01, 1e-9);
}

TEST_F(ClassifierTest, ASystemPromptThatWaitsForTheUserIsNoPartOfTheFirstToken) {
  batch({part(0, 0, 8, Input::kGiven)});
  now_us += 9'000'000;
  batch({part(0, 8, 4, Input::kGiven)});
  sample(0, 12);
  EXPECT_EQ(batches(), "prefill 8, prefill 4");
  EXPECT_NEAR(result.totals.first_token.value_or(Percentiles()).p50_ms, 1.01, 1e-9);
}

TEST_F(ClassifierTest, HostWorkBetweenTwoChunksIsPartOfTheFirstToken) {
  batch({part(0, 0, 8, Input::kGiven)});
  now_us += 900'000;
  batch({part(0, 8, 4, Input::kGiven)});
  sample(0, 12);
  change(Change::kRemoved);
  batch({part(0, 0, 8, Input::kGiven)});
  now_us += 900'000;
  write({}, "tokenize", 5);
  batch({part(0, 8, 4, Input::kGiven)});
  batches();
  ASSERT_EQ(result.requests.size(), 3);
  EXPECT_NEAR(result.requests[0].first_token_ms.value_or(0), 902.01, 1e-9);
}

TEST_F(ClassifierTest, AnAnswerThatEndedInACheckDoesNotHoldUpTheOthers) {
  batch({part(0, 0, 4, Input::kGiven)});
  sample(0, 4);
  batch({part(0, 4, 4, Input::kSampled, 4)});
  sample(0, 5);
  write({.context = context + 1,
         .detail = trace::PhaseDetail::kKernels,
         .sequences = {part(0, 0, 9, Input::kGiven)}},
        "evaluate", 1000);  // an embedding model's
  batch({part(1, 0, 4, Input::kGiven)});
  for (std::int32_t position = 4; position < 24; ++position) {
    sample(1, position);
    batch({part(1, position, 1, Input::kSampled)});
  }
  writer.flush();
  trace::Reader reader(file.path());
  Classifier classifier(reader);
  trace::PhaseId ended = 0;
  while (const std::optional<trace::Event> event = classifier.next_so_far())
    ended += std::holds_alternative<trace::PhaseEnd>(*event) ? 1 : 0;
  EXPECT_EQ(ended, last_phase);
}

TEST_F(ClassifierTest, AContextThatIsFreedAnswersAllItsQuestions) {
  step(0, Input::kSpecialTokens);
  change(Change::kFreed, 1);
  call(Purpose::kPrompt, 0, 4);
  EXPECT_EQ(batches(), "warmup 1, prefill 4");
}

TEST_F(ClassifierTest, ADraftModelIsFoundInATraceWhoseProbeNamedTheBatches) {
  const auto named = [&](trace::ContextId model, const char* name, std::int32_t position,
                         std::uint32_t tokens) {
    const bool samples = std::string_view(name) == kSampling;
    write({.context = model,
           .detail = samples ? trace::PhaseDetail::kHostOnly : trace::PhaseDetail::kKernels,
           .sequences = {{0, position, tokens, writer.intern(name)}}},
          name, 1000);
  };
  const trace::ContextId drafter = context + 1;
  named(context, kPrefill, 0, 8);
  named(context, kSampling, 8, 1);
  named(drafter, kPrefill, 0, 8);
  for (const std::int32_t position : {8, 9}) {
    named(drafter, kDecode, position, 1);
    named(drafter, kSampling, position + 1, 1);
  }
  named(context, kDecode, 8, 3);
  named(context, kSampling, 9, 1);
  named(context, kSampling, 10, 1);
  batches();
  ASSERT_EQ(result.requests.size(), 1);
  EXPECT_EQ(tokens_in(kPrefill), 8);
  EXPECT_EQ(tokens_in(kSampling), 3);
  EXPECT_EQ(result.totals.drafts.accepted, 1);
}

TEST_F(ClassifierTest, DraftsThatAreCheckedWithThePromptAreNoPrompt) {
  batch({part(0, 0, 7, Input::kGiven)});
  batch({part(0, 7, 5, Input::kGiven, 5)});
  sample(0, 8);
  sample(0, 9);
  EXPECT_EQ(batches(), "prefill 7, prefill 5");
  EXPECT_EQ(tokens_in(kPrefill), 8);
  EXPECT_EQ(result.totals.drafts.offered, 4);
  EXPECT_EQ(result.totals.drafts.accepted, 1);
}

TEST_F(ClassifierTest, ANextTurnWithLogitsForEveryTokenIsNoCheckOfDrafts) {
  batch({part(0, 0, 4, Input::kGiven, 4)});
  sample(0, 4);
  batch({part(0, 4, 6, Input::kSampled, 6)});
  sample(0, 10);
  EXPECT_EQ(batches(), "prefill 4, prefill 6");
  EXPECT_EQ(result.requests.size(), 2);
}

TEST_F(ClassifierTest, DraftsAfterTheEndOfTheTextReachNobody) {
  batch({part(0, 0, 4, Input::kGiven)});
  sample(0, 4);
  batch({part(0, 4, 4, Input::kSampled, 4)});
  sample(0, 5);
  change(Change::kTextEnded, 0);
  sample(0, 6);
  EXPECT_EQ(batches(), "prefill 4, decode 4");
  EXPECT_EQ(tokens_in(kSampling), 2);
}

TEST_F(ClassifierTest, WithoutASamplerATokenIsGeneratedIfLogitsWereRead) {
  batch({part(0, 0, 4, Input::kGiven)});
  step(4, Input::kGiven);
  step(5, Input::kGivenAfterRead);
  step(6, Input::kGivenAfterRead);
  EXPECT_EQ(batches(), "prefill 4, prefill 1, decode 1, decode 1");
}

TEST_F(ClassifierTest, SingleTokensThatNobodyIsSeenToChooseAreUnknown) {
  set("settings.batch_size", 8);
  batch({part(0, 0, 4, Input::kGiven)});
  step(4, Input::kGiven);
  step(5, Input::kGiven);
  // The last of a prompt, or the first of its answer.
  batch({part(0, 0, 8, Input::kGiven)});
  step(8, Input::kGivenAfterRead);
  step(9, Input::kGivenAfterRead);
  EXPECT_EQ(batches(), "prefill 4, evaluate 1, evaluate 1, prefill 8, evaluate 1, decode 1");
}

TEST_F(ClassifierTest, EachClientOfASharedSystemPromptHasItsOwnRequest) {
  batch({part(0, 0, 8, Input::kGiven, 0)});
  for (const std::int32_t client : {1, 2}) change(Change::kCopied, client, 0);
  batch({part(1, 8, 3, Input::kGiven), part(2, 8, 1, Input::kGiven)});
  EXPECT_EQ(batches(), "prefill 8, prefill 4");
  EXPECT_EQ(result.requests.size(), 3);
}

TEST_F(ClassifierTest, WithoutCacheADecodeMakesOneTokenAndEvaluatesAll) {
  batch({part(0, 0, 4, Input::kGiven)});
  sample(0, 4);
  batch({part(0, 0, 5, Input::kSampled)});
  EXPECT_EQ(batches(), "prefill 4, decode 5");
  EXPECT_EQ(tokens_in(kDecode), 1);
}

TEST_F(ClassifierTest, AnEngineThatWasIdleHasANewPromptEvenOfOneToken) {
  batch({part(-1, 0, 4, Input::kUnknown)});
  batch({part(-1, 4, 1, Input::kUnknown)});
  now_us += 600'000;
  batch({part(-1, 5, 1, Input::kUnknown)});
  batch({part(-1, 6, 1, Input::kUnknown)});
  EXPECT_EQ(batches(), "prefill 4, decode 1, prefill 1, decode 1");
}

TEST_F(ClassifierTest, APromptThatPassesAnotherRequestsAnswerStaysOneRequest) {
  writer.write(trace::Property{context, writer.intern("settings.sequences"), {}, 2});
  batch({part(-1, 0, 8, Input::kUnknown)});
  batch({part(-1, 0, 8, Input::kUnknown, 0)});
  batch({part(-1, 8, 1, Input::kUnknown), part(-1, 8, 1, Input::kUnknown, 0)});
  batch({part(-1, 9, 7, Input::kUnknown)});
  batch({part(-1, 9, 1, Input::kUnknown), part(-1, 16, 1, Input::kUnknown)});
  EXPECT_EQ(batches(), "prefill 8, prefill 8, mixed 2, prefill 7, decode 2");
  ASSERT_EQ(result.requests.size(), 2);
  EXPECT_EQ(result.requests[1].prompt_tokens, 16);
}

TEST_F(ClassifierTest, AModelForPromptsAndOneForStepsAreOneSegment) {
  call({}, 0, 6);
  context = 2;
  call({}, 6, 1);
  call({}, 7, 1);
  EXPECT_EQ(batches(), "prefill 6, decode 1, decode 1");
  ASSERT_EQ(result.requests.size(), 1);
  EXPECT_EQ(result.requests[0].generated_tokens, 2);
}

TEST_F(ClassifierTest, TwoModelsThatTakeTurnsAreNoPipeline) {
  for (context = 1; context <= 2; ++context) batch({part(0, 0, 4, Input::kGiven)});
  for (std::int32_t position = 4; position < 30; ++position) {
    for (context = 1; context <= 2; ++context) {
      sample(0, position);
      step(position, Input::kSampled);
    }
  }
  batches();
  EXPECT_EQ(result.totals.first_token.value_or(Percentiles()).count, 2);
  EXPECT_EQ(tokens_in(kSampling), 52);
}

TEST_F(ClassifierTest, ABenchmarksTestsOfOneLengthAreToldApartByTheirBatches) {
  const auto test = [&](std::int64_t length, std::int32_t position, std::uint32_t tokens) {
    ++context;
    set("engine.name", "llama.cpp");
    set("bench.tool", "bench");
    set("bench.prompts", "4-64*2");
    set("bench.generations", "16");
    set("bench.depths", "0,100");
    set("settings.requested_context_size", length);
    batch({part(0, position, tokens, Input::kGiven)});
    change(Change::kFreed);
  };
  test(16, 0, 16);
  test(16, 0, 1);
  test(116, 0, 100);
  test(116, 100, 1);
  EXPECT_EQ(batches(), "prefill 16, decode 1, depth-fill 100, decode 1");
}

TEST_F(ClassifierTest, APauseIsInNoSpeed) {
  batch({part(0, 0, 4, Input::kGiven)});
  for (std::int32_t position = 4; position < 9; ++position) {
    sample(0, position);
    if (position == 5 || position == 7)
      writer.write(trace::Pause{7, (now_us + 500) * kUs, (now_us + 4'900'000) * kUs});
    if (position == 7) now_us += 5'000'000;
    batch({part(0, position, 1, Input::kSampled)}, {}, position == 5 ? 5'000'000 : 1000);
  }
  EXPECT_EQ(batches(), "prefill 4, decode 1, decode-paused 0, decode 1, decode 1, decode 1");
  EXPECT_NEAR(result.totals.phase(kDecode)->tokens_per_second.value_or(0), 1000, 1e-6);
  EXPECT_LT(result.totals.token_latency.value_or(Percentiles{.p99_ms = 9}).p99_ms, 1.011);
  EXPECT_EQ(result.requests.at(0).generated_tokens, 5);
  EXPECT_EQ(result.recording.pauses, 2);
}

TEST_F(ClassifierTest, AGrowingFileHoldsBackOnlyWhatIsInQuestion) {
  batch({part(0, 0, 4, Input::kGiven)});
  sample(0, 4);
  batch({part(0, 4, 3, Input::kSampled, 3)});
  sample(0, 5);
  writer.flush();
  trace::Reader reader(file.path());
  Classifier classifier(reader);
  const auto phases_so_far = [&] {
    int count = 0;
    while (const auto event = classifier.next_so_far())
      count += std::holds_alternative<trace::PhaseBegin>(*event) ? 1 : 0;
    return count;
  };
  EXPECT_EQ(phases_so_far(), 2);
  classifier.stop_waiting();
  EXPECT_EQ(phases_so_far(), 2);
}

}  // namespace
}  // namespace lmprof::analysis
