// A ring of 64-bit words with one writer (an engine's thread) and one reader (the recorder).
//
// The low two bits of a word say what it is:
//   a record   [payload bytes : 48][kind : 14][0], then the time that orders it, then the payload
//   a stamp    [ticks : 42][value : 20][tag], the whole cost of timing a node of a described graph
//
// The memory is cut into blocks, and the writer always moves on to the first one that is free.
// The first touch of a page costs as much as hundreds of stamps, so a ring that is drained in time
// stays in its first few blocks, and one that isn't still has all of them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>
#include <utility>

#include "abi/records.h"

namespace lmprof::abi {

using Word = std::uint64_t;

enum class Tag : Word {
  kRecord,
  kNodeStart,  // its value is the node's index
  kWaitBegin,  // before a wait that is too long for a value, or else its value is kEndNotTimed
  kWaitEnd,    // its value is the wait's ticks, or kLongWait after a kWaitBegin
};

inline constexpr unsigned kStampTicksShift = 22;
inline constexpr std::uint32_t kStampValues = 1U << 20;
inline constexpr std::uint32_t kMaxNodes = kStampValues;
inline constexpr std::uint32_t kLongWait = kStampValues - 1;
// No kWaitEnd follows. The recorder works the end out from the other threads' stamps.
inline constexpr std::uint32_t kEndNotTimed = 1;
inline constexpr std::size_t kBlocks = 256;
inline constexpr std::size_t kRecordHeaderWords = 2;

constexpr Tag tag_of(Word word) { return static_cast<Tag>(word & 3); }
constexpr Word make_stamp(Tag tag, Ticks ticks, std::uint32_t value = 0) {
  return ticks << kStampTicksShift | Word{value} << 2 | static_cast<Word>(tag);
}
constexpr std::uint32_t stamp_value(Word stamp) { return (stamp >> 2) & (kStampValues - 1); }
// Restores the high bits from an earlier time, which may be up to 2^42 ticks (15 minutes at 5 GHz)
// old. A stamp a little before it, as after a move to another core, counts as no time passed.
constexpr Ticks stamp_ticks(Word stamp, Ticks earlier) {
  constexpr Ticks kMask = ~Ticks{0} >> kStampTicksShift;
  const Ticks delta = ((stamp >> kStampTicksShift) - earlier) & kMask;
  return delta > kMask - (kMask >> 10) ? earlier : earlier + delta;
}

constexpr Word make_header(RecordKind kind, std::size_t bytes) {
  return Word{bytes} << 16 | static_cast<Word>(kind) << 2;
}
constexpr RecordKind header_kind(Word header) { return static_cast<RecordKind>(header >> 2); }
constexpr std::size_t header_bytes(Word header) { return header >> 16; }
constexpr std::size_t words_for(std::size_t bytes) { return (bytes + 7) / 8; }

// The end of a phase that the thread holds back, since its next call may prolong the phase. The
// recorder writes it if the thread never does, as after a crash or when `record --pid` leaves.
class DeferredEnd {
 public:
  void set(const PhaseEndRecord& end) {
    clear();
    const auto words = std::bit_cast<std::array<Word, kWords>>(end);
    for (std::size_t index = 0; index < kWords; ++index)
      words_[index].store(words[index], std::memory_order_release);
    phase_.store(end.phase, std::memory_order_release);
  }
  void clear() { phase_.store(0, std::memory_order_release); }

  // Its phase is 0 if there is none.
  PhaseEndRecord get() const {
    const Id phase = phase_.load(std::memory_order_acquire);
    std::array<Word, kWords> words{};
    for (std::size_t index = 0; index < kWords; ++index)
      words[index] = words_[index].load(std::memory_order_acquire);
    const auto end = std::bit_cast<PhaseEndRecord>(words);
    return end.phase == phase && phase_.load() == phase ? end : PhaseEndRecord{};
  }

 private:
  static constexpr std::size_t kWords = sizeof(PhaseEndRecord) / sizeof(Word);
  std::atomic<Id> phase_;
  std::array<std::atomic<Word>, kWords> words_;
};

// Positions count words and never wrap. Each side writes to a cache line of its own.
struct RingControl {
  alignas(128) std::atomic<std::uint64_t> head;
  std::atomic<std::uint64_t> lost_kernels;
  std::atomic<std::uint64_t> lost_records;
  std::atomic<std::int64_t> open_markers;  // those begun here, less those ended here
  DeferredEnd deferred_end;
  // Where each of the last blocks that were written lies in memory.
  std::array<std::atomic<std::uint8_t>, kBlocks> places;
  alignas(128) std::atomic<std::uint64_t> tail;
  std::atomic<Id> owner;               // the process that claimed the ring; none while it is free
  std::atomic<std::uint8_t> halvings;  // see ring_bytes
  std::atomic<std::uint8_t> may_be_in_container;  // if set, `pid` may be of another namespace
  std::atomic<std::int32_t> pid;                  // set last

  std::size_t place_of(std::uint64_t block) const {
    return places[block % kBlocks].load(std::memory_order_relaxed) % kBlocks;
  }
};

// How much of the ring an event may use. As the ring fills, kernels go first and the ends of
// phases last.
enum class Priority { kKernel, kDescription, kPhase, kClosing };

class RingWriter {
 public:
  RingWriter() = default;
  // The ring must be empty and at position 0. The size of `words` is a power of two.
  RingWriter(RingControl& control, std::span<Word> words)
      : control_(&control), words_(words.data()), block_words_(words.size() / kBlocks) {}

  bool has_room(Priority priority, std::size_t words) {
    const std::uint64_t needed = head_ + words + reserved(priority);
    // Reading the recorder's cache line only when the old value isn't enough keeps it cheap.
    if (needed > limit_) limit_ = (oldest_unread_block() + kBlocks) * block_words_;
    return needed <= limit_;
  }

  // A lane is admitted as a whole with Priority::kKernel, so its stamps may use the reserve.
  bool stamp(Word word) { return stamp_at_once(word) || stamp_slowly(word); }

  // It makes no call, and refuses a stamp that would need one.
  [[gnu::always_inline]] bool stamp_at_once(Word word) {
    set_writing(true);
    const bool has_room = next_ < stamps_end_;
    if (has_room) [[likely]] {
      const std::uint64_t head = ++head_;
      RingControl* control = control_;
      // The engine's next barrier would otherwise wait for this store to miss the cache.
      __builtin_prefetch(next_ + kPrefetchWords, 1);
      *next_++ = word;
      control->head.store(head, std::memory_order_release);
    }
    set_writing(false);
    return has_room;
  }

  // Starts a record of `bytes`, which `append` fills and `commit` publishes.
  bool open(Priority priority, RecordKind kind, Ticks order, std::size_t bytes) {
    if (!begin_writing(priority, kRecordHeaderWords + words_for(bytes))) return false;
    put(make_header(kind, bytes));
    put(order);
    return true;
  }

  // Only a record's last part may end in the middle of a word.
  void append(std::span<const std::byte> bytes) {
    const std::size_t whole = bytes.size() / sizeof(Word) * sizeof(Word);
    for (std::size_t offset = 0; offset < whole; offset += sizeof(Word)) {
      Word word;
      std::memcpy(&word, bytes.data() + offset, sizeof(Word));
      put(word);
    }
    if (whole < bytes.size()) {
      Word word = 0;
      std::memcpy(&word, bytes.data() + whole, bytes.size() - whole);
      put(word);
    }
  }

  template <class Part>
  void append_struct(const Part& part) {
    static_assert(sizeof(Part) % sizeof(Word) == 0);
    append(std::as_bytes(std::span(&part, 1)));
  }

  void commit() {
    control_->head.store(head_, std::memory_order_release);
    set_writing(false);
  }

  // Only a signal handler can find this true, and it must then leave the ring alone.
  bool is_writing() const { return is_writing_; }

  // `order` places the record among those of other rings. It must be read from the clock after
  // everything that the record refers to was written.
  template <class Record>
  bool write(Priority priority, Ticks order, const Record& record,
             std::span<const std::byte> rest = {}) {
    const std::size_t bytes = sizeof(record) + rest.size();
    const std::size_t words = kRecordHeaderWords + words_for(bytes);
    if (!begin_writing(priority, words)) return false;
    if (std::cmp_less_equal(words, block_end_ - next_) && rest.size() % sizeof(Word) == 0)
        [[likely]] {
      Word* const start = next_;
      start[0] = make_header(Record::kKind, bytes);
      start[1] = order;
      // Unlike memcpy, this lets the compiler store each field straight into the ring.
      new (start + kRecordHeaderWords) Record(record);
      if (!rest.empty())
        std::memcpy(start + kRecordHeaderWords + words_for(sizeof(record)), rest.data(),
                    rest.size());
      next_ = start + words;
      head_ += words;
    } else {
      put_across_blocks(order, record, rest);
    }
    commit();
    return true;
  }

  DeferredEnd& deferred_end() { return control_->deferred_end; }

  void count_lost_kernels(std::uint64_t count) {
    control_->lost_kernels.fetch_add(count, std::memory_order_relaxed);
  }
  void count_lost_record() { control_->lost_records.fetch_add(1, std::memory_order_relaxed); }
  void count_open_markers(std::int64_t more) {
    std::atomic<std::int64_t>& open = control_->open_markers;
    open.store(open.load(std::memory_order_relaxed) + more, std::memory_order_relaxed);
  }

 private:
  static constexpr std::size_t kPrefetchWords = 16;

  void set_writing(bool is_writing) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    is_writing_ = is_writing;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  bool begin_writing(Priority priority, std::size_t words) {
    set_writing(true);
    if (has_room(priority, words)) return true;
    set_writing(false);
    return false;
  }

  std::size_t reserved(Priority priority) const {
    const std::size_t size = block_words_ * kBlocks;
    switch (priority) {
      case Priority::kKernel:
        return size / 2;
      case Priority::kDescription:
        return size / 4;
      case Priority::kPhase:
        return size / 64;
      case Priority::kClosing:
        break;
    }
    return 0;
  }

  std::uint64_t oldest_unread_block() const {
    return control_->tail.load(std::memory_order_acquire) >> std::countr_zero(block_words_);
  }

  void put(Word word) {
    if (next_ == block_end_) [[unlikely]] {
      enter_free_block();
    }
    *next_++ = word;
    ++head_;
  }

  // The record is passed by value, so that `write` needn't build it in memory first.
  template <class Record>
  [[gnu::noinline]] void put_across_blocks(Ticks order, Record record,
                                           std::span<const std::byte> rest) {
    put(make_header(Record::kKind, sizeof(record) + rest.size()));
    put(order);
    append_struct(record);
    append(rest);
  }

  [[gnu::noinline]] bool stamp_slowly(Word word) {
    if (!begin_writing(Priority::kPhase, 1)) return false;
    put(word);
    if (has_room(Priority::kPhase, block_end_ - next_)) stamps_end_ = block_end_;
    commit();
    return true;
  }

  [[gnu::noinline]] void enter_free_block() {
    const std::uint64_t block = head_ / block_words_;
    const std::uint64_t unread =
        std::min<std::uint64_t>(block - oldest_unread_block(), kBlocks - 1);
    std::array<bool, kBlocks> taken{};
    for (std::uint64_t back = 1; back <= unread; ++back)
      taken[control_->place_of(block - back)] = true;
    const auto place =
        static_cast<std::uint8_t>(std::find(taken.begin(), taken.end(), false) - taken.begin());
    control_->places[block % kBlocks].store(place, std::memory_order_relaxed);
    next_ = words_ + place * block_words_;
    block_end_ = next_ + block_words_;
    stamps_end_ = next_;
  }

  RingControl* control_ = nullptr;
  Word* words_ = nullptr;
  std::size_t block_words_ = 0;
  Word* next_ = nullptr;
  Word* block_end_ = nullptr;
  Word* stamps_end_ = nullptr;  // up to here, stamps are known to have room
  std::uint64_t head_ = 0;
  std::uint64_t limit_ = 0;
  bool is_writing_ = false;
};

// Trusts nothing in shared memory: a crashing engine may have written over it.
class RingReader {
 public:
  RingReader(RingControl& control, std::span<const Word> words)
      : control_(&control),
        words_(words),
        block_bits_(std::countr_zero(words.size() / kBlocks)),
        head_(control.tail),
        tail_(head_) {}

  // Takes in what has been published. False if the writer's position makes no sense.
  bool refresh() {
    const std::uint64_t head = control_->head.load(std::memory_order_acquire);
    const bool sane = head - tail_ <= words_.size();
    head_ = head;
    if (!sane) tail_ = head;
    return sane;
  }

  std::size_t available() const { return head_ - tail_; }
  Word peek(std::size_t ahead = 0) const {
    const std::uint64_t position = tail_ + ahead;
    const std::uint64_t offset = position & ((std::uint64_t{1} << block_bits_) - 1);
    return words_[control_->place_of(position >> block_bits_) << block_bits_ | offset];
  }
  void skip(std::size_t words) { tail_ += std::min(words, available()); }
  // Hands what was skipped back to the writer.
  void release() { control_->tail.store(tail_, std::memory_order_release); }

 private:
  RingControl* control_;
  std::span<const Word> words_;
  int block_bits_;
  std::uint64_t head_;
  std::uint64_t tail_;
};

}  // namespace lmprof::abi
