// Maps the session and its rings in this process's own memory, and hands them to the probe.
#include "embedded/private_session.h"

#include <array>
#include <atomic>

#include "probe/runtime/own_memory.h"
#include "probe/runtime/session.h"
#include "record/common/failure.h"

namespace lmprof::embedded {
namespace {

std::array<std::atomic<void*>, abi::kRingCount> rings;

// Rings are mapped as they are needed, since iOS gives an app too little address space for all of
// them.
void* map_ring(std::size_t index, std::size_t bytes) {
  return rings[index] = probe::map_own_memory(bytes);
}

}  // namespace

PrivateSession::PrivateSession(const record::ProbeClock& clock) {
  void* memory = probe::map_own_memory(abi::kFirstRingOffset);
  if (memory != nullptr) set_up(memory, abi::Level::kKernel, clock);
  if (memory == nullptr || !probe::adopt_session(header(), map_ring))
    throw record::Failure("there is no memory to record into. Free some, or raise `ulimit -v`.");
}

std::span<abi::Word> PrivateSession::ring_words(std::size_t index) const {
  return {static_cast<abi::Word*>(rings[index].load()),
          abi::ring_bytes(header().rings[index].halvings) / sizeof(abi::Word)};
}

}  // namespace lmprof::embedded
