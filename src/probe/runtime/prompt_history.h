// Notices text that an earlier prompt had too, and that a cache could have saved. Only hashes of
// the tokens are kept, and only counts leave the process.
#pragma once

#include "probe/runtime/names.h"

namespace lmprof::probe {

// Follows one sequence's prompts. Zeroed memory is a valid object.
class PromptFollower {
 public:
  // Call it before the tokens of each part of a batch.
  void begin(Id context, const abi::SequenceTokens& part);
  // Adds to the part's `repeated` and `seen_before`.
  void add(std::int32_t token, abi::SequenceTokens& part);
  // Whether a part at this position would go on with the same prompt.
  bool ends_at(std::int32_t position) const { return position > 0 && position == end_; }

 private:
  void count_repeated(std::uint32_t token, abi::SequenceTokens& part);
  void count_seen_before(std::uint32_t token, abi::SequenceTokens& part);

  Id context_;
  std::int32_t end_;
  std::uint64_t prefix_hash_;
  std::int32_t prefix_length_;  // -1 if the prompt's start was not seen
  std::uint16_t prompt_;        // a serial number
  std::uint8_t uncounted_;
  bool was_seen_;              // the last window that was looked up
  std::uint64_t window_hash_;  // of the last 16 tokens
};

}  // namespace lmprof::probe
