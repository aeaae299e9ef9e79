// A session in this process's own memory. It lasts as long as the process, since threads may be in
// the middle of a marker at any time.
#pragma once

#include "record/session_memory.h"

namespace lmprof::embedded {

class PrivateSession : public record::SessionMemory {
 public:
  // Makes it the probe's session. Throws record::Failure.
  explicit PrivateSession(const record::ProbeClock& clock);

  std::span<abi::Word> ring_words(std::size_t index) const override;
};

}  // namespace lmprof::embedded
