#include "embedded/private_session.h"

#include <sys/mman.h>

#include <array>
#include <atomic>

#include "probe/runtime/session.h"
#include "record/failure.h"

namespace lmprof::embedded {
namespace {

std::array<std::atomic<void*>, abi::kRingCount> rings;

void* map_memory(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

// One at a time, since iOS gives an app too little address space for all of them.
void* map_ring(std::size_t offset, std::size_t bytes) {
  return rings[(offset - abi::ring_offset(0)) / abi::kRingBytes] = map_memory(bytes);
}

}  // namespace

PrivateSession::PrivateSession(const record::ProbeClock& clock) {
  void* memory = map_memory(abi::ring_offset(0));
  if (memory != nullptr) set_up(memory, abi::Level::kKernel, clock);
  if (memory == nullptr || !probe::adopt_session(header(), map_ring))
    throw record::Failure("there is no memory to record into. Free some, or raise `ulimit -v`.");
}

std::span<abi::Word> PrivateSession::ring_words(std::size_t index) const {
  return {static_cast<abi::Word*>(rings[index].load()), abi::kRingBytes / sizeof(abi::Word)};
}

}  // namespace lmprof::embedded
