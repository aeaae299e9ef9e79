// The rewriting of a chunk's times as differences.
#include "trace/differences.h"

#include <gmock/gmock.h>

#include <random>

#include "trace/codec.h"

namespace lmprof::trace {
namespace {

std::string record_of(const auto& event) {
  std::string record;
  put_varint(record, event.kRecord);
  return record + encoded(event);
}

GraphRun run_of_lane(std::uint32_t lane, Ticks begin, std::vector<Ticks> durations) {
  return {TrackId{1 + lane}, GraphId{1}, 7, lane, true, begin, std::move(durations)};
}

// The bytes are part of the format.
TEST(Differences, AreFromTheLastTimeTheMovingMeanAndLaneZero) {
  const std::string records =
      record_of(run_of_lane(0, 50, {41, 9})) + record_of(run_of_lane(0, 60, {49, 9})) +
      record_of(run_of_lane(1, 61, {48, 11})) + record_of(run_of_lane(0, 70, {43, 8}));
  const std::vector<std::vector<char>> expected = {{25, 11, 1, 1, 14, 0, 1, 100, 2, 0, 82, 18, 0},
                                                   {25, 11, 1, 1, 0, 0, 1, 20, 2, 0, 16, 0, 0},
                                                   {25, 11, 2, 1, 0, 1, 1, 122, 2, 0, 1, 4, 0},
                                                   {25, 11, 1, 1, 0, 0, 1, 20, 2, 0, 0, 1, 0}};
  std::string bytes;
  for (const auto& record : expected) bytes.append(record.begin(), record.end());
  EXPECT_EQ(take_differences(records, 1000), bytes);
  EXPECT_EQ(undo_differences(bytes, 1000), records);
  EXPECT_EQ(undo_differences(bytes, records.size() - 1), std::nullopt);
  EXPECT_EQ(undo_differences(bytes.substr(0, bytes.size() - 1), 1000), std::nullopt);
}

TEST(Differences, GiveAnyNumbersBack) {
  std::mt19937_64 random(1);
  const auto any = [&] { return random() >> random() % 64 << random() % 64; };
  std::string records;
  for (int count = 0; count < 2000; ++count) {
    GraphRun run = run_of_lane(random() % 3, any(), {});
    run.durations.resize(random() % 8 == 0 ? random() % 4 : 400);
    std::ranges::generate(run.durations, any);
    if (random() % 2 == 0) run.waits = run.durations;
    records +=
        record_of(run) + record_of(Span{.phase = static_cast<PhaseId>(any()), .begin = any()});
  }
  const std::optional<std::string> differences = take_differences(records, kMaxChunkBytes);
  ASSERT_TRUE(differences);
  EXPECT_TRUE(undo_differences(*differences, kMaxChunkBytes) == records);
}

TEST(Differences, OfAnyBytesAreUndoneOrRefused) {
  std::mt19937_64 random(1);
  int undone = 0;
  for (int count = 0; count < 20'000; ++count) {
    std::string record = {static_cast<char>(23 + random() % 7), 20};
    for (int byte = 0; byte < 20; ++byte)
      record += static_cast<char>(random() >> (56 + random() % 8));
    const std::optional<std::string> records = undo_differences(record + record, 1000);
    if (!records) continue;
    ++undone;
    EXPECT_EQ(undo_differences(take_differences(*records, 1000).value(), 1000), records);
  }
  EXPECT_GT(undone, 10'000);
}

}  // namespace
}  // namespace lmprof::trace
