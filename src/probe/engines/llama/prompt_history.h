// Notices a prompt that starts as an earlier one did, and so could have come from the cache. Only
// hashes of its tokens are kept, and only a count leaves the process.
#pragma once

#include "probe/engines/llama/sequences.h"

namespace lmprof::probe::llama {

class PromptHistory {
 public:
  // Remembers the slice's tokens. Gives how many were seen in the same places before, in whole blocks,
  // up to the prompt's first difference.
  std::uint32_t count_repeated(std::uint32_t context, const Batch& batch, const Slice& slice);

 private:
  // For each sequence whose prompt has been new since its last batch, where the next would go on.
  std::array<Position, kMaxSequences> new_until_{};
};

}  // namespace lmprof::probe::llama
