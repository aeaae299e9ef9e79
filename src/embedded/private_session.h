// The session of a program that records itself, in that process's own memory. It is never freed,
// because another thread may be in the middle of writing a marker at any time.
#pragma once

#include "record/session/session_memory.h"

namespace lmprof::embedded {

class PrivateSession : public record::SessionMemory {
 public:
  // Maps the memory, and makes it the session that the probe writes to. Throws record::Failure.
  explicit PrivateSession(const record::ProbeClock& clock);

  std::span<abi::Word> ring_words(std::size_t index) const override;
};

}  // namespace lmprof::embedded
