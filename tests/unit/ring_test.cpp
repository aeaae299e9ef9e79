#include "abi/ring.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace lmprof::abi {
namespace {

struct Ring {
  RingControl control{};
  std::vector<Word> words = std::vector<Word>(4096);
  RingWriter writer{control, words};
  RingReader reader{control, words};
};

TEST(Ring, DeliversEverythingInOrderBetweenThreads) {
  Ring ring;
  constexpr std::uint64_t kCount = 100'000;
  std::thread writer([&] {
    for (std::uint64_t number = 0; number < kCount; ++number) {
      const auto write = [&] {
        return number % 7 == 0
                   ? ring.writer.write(Priority::kPhase, number, LaneEndRecord{.time = ~number})
                   : ring.writer.stamp(make_stamp(Tag::kWaitEnd, number));
      };
      while (!write()) std::this_thread::yield();
    }
  });
  std::uint64_t wrong = 0;
  for (std::uint64_t number = 0; number < kCount;) {
    if (ring.reader.available() == 0) {
      ring.reader.release();
      std::this_thread::yield();
      wrong += ring.reader.refresh() ? 0 : 1;
    } else if (tag_of(ring.reader.peek()) == Tag::kRecord) {
      wrong += ring.reader.peek(1) != number || ring.reader.peek(2) != ~number ? 1 : 0;
      ring.reader.skip(kRecordHeaderWords + words_for(header_bytes(ring.reader.peek())));
      ++number;
    } else {
      wrong += stamp_ticks(ring.reader.peek(), 0) != number++ ? 1 : 0;
      ring.reader.skip(1);
    }
  }
  writer.join();
  EXPECT_EQ(wrong, 0);
}

TEST(Ring, RefusesKernelsFirstAndPhaseEndsLast) {
  Ring ring;
  for (const Priority priority :
       {Priority::kKernel, Priority::kDescription, Priority::kPhase, Priority::kClosing}) {
    int written = 0;
    while (ring.writer.write(priority, 0, NoteRecord{})) ++written;
    EXPECT_GT(written, 0);
  }
  EXPECT_FALSE(ring.writer.stamp(make_stamp(Tag::kNodeStart, 1)));

  ASSERT_TRUE(ring.reader.refresh());
  ring.reader.skip(ring.reader.available());
  ring.reader.release();
  EXPECT_TRUE(ring.writer.write(Priority::kKernel, 0, NoteRecord{}));
}

TEST(Ring, StaysInItsFirstBlocksWhileItIsDrainedInTime) {
  Ring ring;
  const std::size_t block = ring.words.size() / kBlocks;
  for (std::size_t round = 0; round < 10 * kBlocks; ++round) {
    for (std::size_t word = 0; word < block + 3; ++word) {
      ASSERT_TRUE(ring.writer.stamp(make_stamp(Tag::kNodeStart, round)));
    }
    ring.reader.refresh();
    for (; ring.reader.available() > 0; ring.reader.skip(1)) {
      ASSERT_EQ(stamp_ticks(ring.reader.peek(), 0), round);
    }
    ring.reader.release();
  }
  const auto rest = std::span(ring.words).subspan(3 * block);
  EXPECT_EQ(std::count(rest.begin(), rest.end(), 0), rest.size());
}

TEST(Ring, ShowsNoRecordBeforeItIsWhole) {
  Ring ring;
  ASSERT_TRUE(ring.writer.open(Priority::kPhase, RecordKind::kNote, 0, sizeof(NoteRecord)));
  ring.writer.append_struct(NoteRecord{});
  ring.reader.refresh();
  EXPECT_EQ(ring.reader.available(), 0);
  ring.writer.commit();
  ring.reader.refresh();
  EXPECT_EQ(ring.reader.available(), 3);
}

TEST(Ring, ReaderRejectsAnImpossibleHead) {
  Ring ring;
  ring.control.head = 4097;
  EXPECT_FALSE(ring.reader.refresh());
  EXPECT_EQ(ring.reader.available(), 0);
}

TEST(Stamp, KeepsItsNodeAndRegainsItsHighBits) {
  const Ticks earlier = (Ticks{5} << 42) - 10;
  const Word stamp = make_stamp(Tag::kNodeStart, earlier + 25, kMaxNodes - 1);
  EXPECT_EQ(tag_of(stamp), Tag::kNodeStart);
  EXPECT_EQ(stamp_value(stamp), kMaxNodes - 1);
  EXPECT_EQ(stamp_ticks(stamp, earlier), earlier + 25);
  EXPECT_EQ(stamp_ticks(make_stamp(Tag::kWaitEnd, earlier - 3), earlier), earlier);
}

}  // namespace
}  // namespace lmprof::abi
