// Notices a prompt that starts as an earlier one did, and so could have come from the cache. Only
// hashes of its tokens are kept, and only a count leaves the process.
#pragma once

#include "probe/engines/llama/sequences.h"

namespace lmprof::probe::llama {

class PromptHistory {
 public:
  // Remembers the prompt up to the slice's end. Gives how many of the slice's tokens an earlier
  // prompt had in the same places, counted in blocks of 16. A prompt whose start came from the
  // engine's cache is not followed, and gives 0.
  std::uint32_t count_repeated(std::uint32_t context, const Batch& batch, const Slice& slice);

 private:
  struct Prefix {
    Position length;
    std::uint64_t hash;
  };
  std::array<Prefix, kMaxSequences> prefixes_{};
};

}  // namespace lmprof::probe::llama
