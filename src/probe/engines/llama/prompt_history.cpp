// Detects repeated prompt prefixes, with a fixed table of hashes taken every 16 tokens.
#include "probe/engines/llama/prompt_history.h"

#include <atomic>

#include "probe/runtime/hash.h"

namespace lmprof::probe::llama {
namespace {

constexpr Position kBlockTokens = 16;
std::array<std::array<std::atomic<std::uint64_t>, 8>, 1 << 13> blocks;

// Remembers the hash of a prompt's prefix, and gives whether it was known already. In a full
// bucket, the hash evicts another.
bool remember(std::uint64_t hash) {
  auto& bucket = blocks[(hash >> 32) % blocks.size()];
  for (std::atomic<std::uint64_t>& entry : bucket) {
    std::uint64_t held = 0;
    if (entry.compare_exchange_strong(held, hash) || held == hash) return held == hash;
  }
  bucket[hash % bucket.size()] = hash;
  return false;
}

}  // namespace

std::uint32_t PromptHistory::count_repeated(std::uint32_t context, const Batch& batch,
                                            const Slice& slice) {
  Prefix& prefix = prefixes_[static_cast<std::uint32_t>(slice.sequence) % kMaxSequences];
  if (slice.position == 0) prefix = {0, context};
  if (batch.tokens == nullptr || slice.position != prefix.length) {
    prefix = {};
    return 0;
  }
  std::uint32_t repeated = 0;
  for (std::int32_t index = 0; index < batch.size; ++index) {
    if (batch.sequence_of(index) != slice.sequence) continue;
    // The 1 is added so that a run of zero tokens changes the hash too.
    prefix.hash = mix(prefix.hash + 1, static_cast<std::uint32_t>(batch.tokens[index]));
    if (++prefix.length % kBlockTokens == 0 && remember(prefix.hash))
      repeated = static_cast<std::uint32_t>(prefix.length - slice.position);
  }
  return repeated;
}

}  // namespace lmprof::probe::llama
