#include "probe/engines/llama/sequences.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "probe/engines/llama/bench_tool.h"

namespace lmprof::probe::llama {
namespace {

struct Entry {
  SequenceId sequence;
  Position position;
  Token token;
  bool output = true;
};

class SequencesTest : public ::testing::Test {
 protected:
  SequencesTest() { sequences.clear(); }

  // A letter for each sequence in the batch: P for prompt, G for generated.
  std::string evaluate(const std::vector<Entry>& entries, bool prompt_may_go_on = false) {
    std::vector<Token> tokens;
    std::vector<Position> positions;
    std::vector<const SequenceId*> ids;
    std::vector<std::int8_t> outputs;
    for (const Entry& entry : entries) {
      tokens.push_back(entry.token);
      positions.push_back(entry.position);
      ids.push_back(&entry.sequence);
      outputs.push_back(entry.output ? 1 : 0);
    }
    const Batch batch{static_cast<std::int32_t>(entries.size()),
                      tokens.data(),
                      nullptr,
                      positions.data(),
                      nullptr,
                      ids.data(),
                      outputs.data()};
    std::string kinds;
    for (const Slice& slice : sequences.slice(batch, 0)) kinds += slice.generated ? 'G' : 'P';
    sequences.commit(prompt_may_go_on);
    return kinds;
  }

  void sample(std::int32_t index, Token token, const void* sampler = nullptr) {
    sequences.mark_awaited();
    sequences.add_sample(sequences.locate_output(index), token, sampler);
  }

  Sequences sequences;
};

TEST_F(SequencesTest, APromptOfOneTokenIsAPrompt) {
  EXPECT_EQ(evaluate({{0, 0, 1}}), "P");
  sample(-1, 50);
  EXPECT_EQ(evaluate({{0, 1, 50}}), "G");
}

TEST_F(SequencesTest, APromptsLastBatchOfOneTokenIsAPrompt) {
  EXPECT_EQ(evaluate({{0, 0, 1, false}, {0, 1, 2}}, true), "P");
  sequences.mark_awaited();
  EXPECT_EQ(evaluate({{0, 2, 3}}), "P");
}

TEST_F(SequencesTest, AServersBatchMixesBoth) {
  evaluate({{0, 0, 1, false}, {0, 1, 2}, {1, 0, 1, false}});
  sample(1, 50);
  EXPECT_EQ(evaluate({{0, 2, 50}, {1, 1, 7}}), "GP");
  sample(0, 51);
  sample(1, 52);
  EXPECT_EQ(evaluate({{0, 3, 51}, {1, 2, 52}}), "GG");
}

TEST_F(SequencesTest, ACachedPromptsLastTokenIsAPromptEvenIfItWasJustSampled) {
  evaluate({{0, 0, 1, false}, {0, 1, 2}});
  sample(1, 2);
  EXPECT_EQ(evaluate({{0, 1, 2}}), "P");
}

TEST_F(SequencesTest, TheNextTurnIsAPromptThoughItStartsWithTheSampledToken) {
  evaluate({{0, 0, 1}});
  sample(0, 50);
  EXPECT_EQ(evaluate({{0, 1, 50, false}, {0, 2, 9}}), "P");
}

TEST_F(SequencesTest, ARequestEndsWithItsSamplerUnlessEveryTokenHasItsOwn) {
  const int sampler = 0;
  evaluate({{0, 0, 1}});
  for (const Position position : {1, 2}) {
    sample(0, 50, &sampler);
    sequences.end_request_of(&sampler);
    EXPECT_EQ(evaluate({{0, position, 50}}), "G");
  }
  sample(0, 51, &sampler);
  EXPECT_EQ(evaluate({{0, 3, 51}}), "G");
  sample(0, 52, &sampler);
  sequences.end_request_of(&sampler);
  EXPECT_EQ(evaluate({{0, 4, 52}}), "P");
}

TEST_F(SequencesTest, CheckingDraftsIsGenerationAlsoAfterARollBack) {
  evaluate({{0, 0, 1}});
  sample(0, 50);
  EXPECT_EQ(evaluate({{0, 1, 50}, {0, 2, 60}, {0, 3, 61}}), "G");
  sample(0, 70);
  EXPECT_EQ(evaluate({{0, 2, 70}}), "G");
}

TEST_F(SequencesTest, SequencesForkedFromOnePromptGenerate) {
  evaluate({{0, 0, 1}});
  sample(0, 50);
  sample(0, 51);
  EXPECT_EQ(evaluate({{0, 1, 50}, {1, 1, 51}}), "GG");
}

TEST_F(SequencesTest, GenerationGoesOnAfterAContextShift) {
  evaluate({{0, 99, 1}});
  sample(0, 50);
  sequences.forget_positions();
  EXPECT_EQ(evaluate({{0, 48, 50}}), "G");
}

TEST_F(SequencesTest, WithoutASamplerOnlyAnAwaitedTokenIsGenerated) {
  evaluate({{0, 0, 1}});
  EXPECT_EQ(evaluate({{0, 1, 2}}), "P");
  sequences.mark_awaited();
  EXPECT_EQ(evaluate({{0, 2, 3}}), "G");
}

TEST(BenchTest, TellsTestsOfOneLengthApartByTheirBatches) {
  using namespace std::string_view_literals;
  using Part = BenchTest::Part;
  const auto arguments =
      "llama-bench\0-p\0"
      "4-64*2\0-n\0"
      "16\0-d\0"
      "0,100\0"sv;
  const auto part = [&](std::int64_t length, Position position, std::uint32_t tokens) {
    return BenchTest(arguments, length)
        .part_of({.position = position, .tokens = tokens}, {.largest_size = 2048});
  };
  EXPECT_EQ(part(16, 0, 16), Part::kPrompt);
  EXPECT_EQ(part(16, 0, 1), Part::kGeneration);
  EXPECT_EQ(part(116, 0, 100), Part::kDepthFill);
  EXPECT_EQ(part(116, 100, 1), Part::kGeneration);
  EXPECT_EQ(part(17, 0, 17), std::nullopt);
}

}  // namespace
}  // namespace lmprof::probe::llama
