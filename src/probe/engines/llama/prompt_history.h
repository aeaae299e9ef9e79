// Notices text that an earlier prompt had too, and that a cache could have saved. Only hashes of
// the tokens are kept, and only counts leave the process.
#pragma once

#include "probe/engines/llama/sequences.h"

namespace lmprof::probe::llama {

class PromptHistory {
 public:
  // Remembers the prompt up to the slice's end. Gives how many of the slice's tokens an earlier
  // prompt had in the same places, counted in blocks of 16. A prompt whose start came from the
  // engine's cache is not followed, and gives 0.
  std::uint32_t count_repeated(std::uint32_t context, const Batch& batch, const Slice& slice);
  // The same for text in any place, such as behind a changing start. It misses a few tokens at the
  // end of each passage.
  std::uint32_t count_seen_before(std::uint32_t context, const Batch& batch, const Slice& slice);

 private:
  struct Prefix {
    Position length;
    std::uint64_t hash;
  };
  std::array<Prefix, kMaxSequences> prefixes_{};

  struct Window {
    std::uint64_t hash;  // of the last 16 tokens
    Position end;
    std::uint16_t prompt;  // a serial number
    std::uint8_t uncounted;
    bool was_seen;  // the last window that was looked up
  };
  std::array<Window, kMaxSequences> windows_{};
};

}  // namespace lmprof::probe::llama
