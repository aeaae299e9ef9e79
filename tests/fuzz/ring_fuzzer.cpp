// Shared memory that a crashing engine writes over. The input is a list of steps, each a byte and
// then its operands: records and stamps as a probe writes them, stray writes, and rounds.
#include <unistd.h>

#include <cstring>
#include <map>
#include <vector>

#include "fuzz/damage.h"
#include "record/sources/drain.h"

namespace lmprof::fuzz {
namespace {

// On the heap, where ASan sees its bounds. As in liblmprof.a, not every ring has memory.
class SmallSession : public record::SessionMemory {
 public:
  static constexpr std::size_t kRings = 4;
  static constexpr std::size_t kNameBytesInUse = 1 << 16;

  explicit SmallSession(const record::ProbeClock& clock) {
    std::memset(memory(), 0, abi::kHeaderBytes + kNameBytesInUse);
    set_up(memory(), abi::Level::kKernel, clock);
  }

  std::span<abi::Word> ring_words(std::size_t index) const override {
    if (index >= kRings) return {static_cast<abi::Word*>(nullptr), kRingWords};
    return rings_[index];
  }

  static char* memory() {
    struct alignas(abi::SessionHeader) Memory : std::array<char, abi::kFirstRingOffset> {};
    static const auto kMemory = std::make_unique<Memory>();
    return kMemory->data();
  }

 private:
  static constexpr std::size_t kRingWords = 8 * abi::kBlocks;
  mutable std::vector<std::vector<abi::Word>> rings_{kRings, std::vector<abi::Word>(kRingWords)};
};

class Engine {
 public:
  Engine(std::string_view steps, SmallSession& session) : steps_(steps), session_(&session) {}

  void run(record::Drain& drain) {
    while (!steps_.empty()) {
      const std::uint64_t step = take_number(1);
      const std::size_t ring = step / 16 % SmallSession::kRings;
      switch (step % 16) {
        case 0:
          drain.round();
          if (ring > 0) drain.end_generation();
          break;
        case 1:
          writer(ring).stamp(take_number(8));
          break;
        case 2:
          scribble(SmallSession::memory(), sizeof(abi::SessionHeader));
          break;
        case 3:
          scribble(&session_->header().rings[ring], sizeof(abi::RingControl));
          break;
        case 4:
          scribble(SmallSession::memory() + abi::kHeaderBytes, SmallSession::kNameBytesInUse);
          break;
        case 5:
          scribble(session_->ring_words(ring).data(), session_->ring_words(ring).size_bytes());
          break;
        default:
          write_record(writer(ring));
      }
    }
  }

 private:
  std::string_view take(std::size_t bytes) {
    const std::string_view part = steps_.substr(0, bytes);
    steps_.remove_prefix(part.size());
    return part;
  }

  std::uint64_t take_number(std::size_t bytes) {
    std::uint64_t number = 0;
    std::ranges::copy(take(bytes), reinterpret_cast<char*>(&number));
    return number;
  }

  abi::RingWriter& writer(std::size_t ring) {
    abi::RingControl& control = session_->header().rings[ring];
    const auto [entry, is_new] = writers_.try_emplace(ring, control, session_->ring_words(ring));
    if (is_new) control.pid = getpid();
    return entry->second;
  }

  void scribble(void* region, std::size_t size) {
    const std::size_t offset = take_number(3) % size;
    std::ranges::copy(take(take_number(1)).substr(0, size - offset),
                      static_cast<char*>(region) + offset);
  }

  void write_record(abi::RingWriter& ring) {
    const auto kind = static_cast<abi::RecordKind>(take_number(1));
    const std::string_view payload = take(4 * take_number(1));
    if (!ring.open(abi::Priority::kClosing, kind, ++time_, payload.size())) return;
    ring.append(std::as_bytes(std::span(payload)));
    ring.commit();
  }

  std::string_view steps_;
  SmallSession* session_;
  std::map<std::size_t, abi::RingWriter> writers_;
  abi::Ticks time_ = 0;
};

}  // namespace

void try_input(std::string_view input) {
  static const record::ProbeClock kClock;
  SmallSession session(kClock);
  const MemoryFile file;
  trace::Writer writer(file.descriptor(), trace::Codec::kNone);
  record::Drain drain(session, kClock, writer);
  Engine(input, session).run(drain);
  drain.finish();
  writer.flush();
  require(damage_in(file).damaged_bytes == 0, "the trace's chunks are whole");
}

}  // namespace lmprof::fuzz
