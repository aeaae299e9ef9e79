// Detects repeated prefixes by hashes taken every 16 tokens, and moved text by a rolling hash.
#include "probe/engines/llama/prompt_history.h"

#include <algorithm>
#include <atomic>
#include <utility>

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

// Each entry is a window's hash, with the prompt that first had it in the low bits.
std::array<std::atomic<std::uint64_t>, 1 << 16> passages;
std::atomic<std::uint16_t> prompts_begun = 0;

bool was_in_other_prompt(std::uint64_t hash, std::uint16_t prompt) {
  std::atomic<std::uint64_t>& entry = passages[(hash >> 32) % passages.size()];
  const std::uint64_t held = entry.load(std::memory_order_relaxed);
  if (held >> 16 == hash >> 16) return static_cast<std::uint16_t>(held) != prompt;
  entry.store(hash >> 16 << 16 | prompt, std::memory_order_relaxed);
  return false;
}

}  // namespace

// As in content-defined chunking, a window's own hash decides whether it is looked up. So the same
// windows are chosen wherever the text lies.
std::uint32_t PromptHistory::count_seen_before(std::uint32_t context, const Batch& batch,
                                               const Slice& slice) {
  constexpr std::uint64_t kOneIn = 8;
  Window& window = windows_[static_cast<std::uint32_t>(slice.sequence) % kMaxSequences];
  if (batch.tokens == nullptr) return 0;
  if (slice.position <= 0 || slice.position != window.end) window = {.prompt = ++prompts_begun};
  window.end = slice.position + static_cast<Position>(slice.tokens);
  std::uint32_t seen = 0;
  for (std::int32_t index = 0; index < batch.size; ++index) {
    if (batch.sequence_of(index) != slice.sequence) continue;
    window.hash = (window.hash << 4) + mix(1, static_cast<std::uint32_t>(batch.tokens[index]));
    if (window.uncounted < UINT8_MAX) ++window.uncounted;
    const std::uint64_t hash = mix(mix(window.hash, context), window.hash >> 32);
    if ((hash >> 20) % kOneIn != 0) continue;
    const bool goes_on = std::exchange(window.was_seen, was_in_other_prompt(hash, window.prompt));
    const Position tokens = std::exchange(window.uncounted, 0);
    if (window.was_seen) seen += std::min(tokens, goes_on ? 4 * kBlockTokens : kBlockTokens);
  }
  return seen;
}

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
