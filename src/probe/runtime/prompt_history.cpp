// Detects repeated prefixes by hashes taken every 16 tokens, and moved text by a rolling hash.
#include "probe/runtime/prompt_history.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "probe/runtime/hash.h"

namespace lmprof::probe {
namespace {

constexpr std::int32_t kBlockTokens = 16;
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

void PromptFollower::begin(Id context, const abi::SequenceTokens& part) {
  if (!ends_at(part.depth)) {
    *this = {};
    context_ = context;
    prefix_hash_ = context;
    prefix_length_ = part.depth == 0 ? 0 : -1;
    prompt_ = ++prompts_begun;
  }
  end_ = part.depth + static_cast<std::int32_t>(part.tokens);
}

void PromptFollower::add(std::int32_t token, abi::SequenceTokens& part) {
  if (prefix_length_ >= 0) count_repeated(static_cast<std::uint32_t>(token), part);
  if (part.tokens > 1) count_seen_before(static_cast<std::uint32_t>(token), part);
}

// Counts the tokens that an earlier prompt had in the same places, in blocks of 16.
void PromptFollower::count_repeated(std::uint32_t token, abi::SequenceTokens& part) {
  // The 1 is added so that a run of zero tokens changes the hash too.
  prefix_hash_ = mix(prefix_hash_ + 1, token);
  if (++prefix_length_ % kBlockTokens == 0 && remember(prefix_hash_))
    part.repeated = static_cast<std::uint32_t>(prefix_length_ - part.depth);
}

// The same for text in any place, such as behind a changing start. It misses a few tokens at the
// end of each passage. As in content-defined chunking, a window's own hash decides whether it is
// looked up. So the same windows are chosen wherever the text lies.
void PromptFollower::count_seen_before(std::uint32_t token, abi::SequenceTokens& part) {
  constexpr std::uint64_t kOneIn = 8;
  window_hash_ = (window_hash_ << 4) + mix(1, token);
  if (uncounted_ < UINT8_MAX) ++uncounted_;
  const std::uint64_t hash = mix(mix(window_hash_, context_), window_hash_ >> 32);
  if ((hash >> 20) % kOneIn != 0) return;
  const bool goes_on = std::exchange(was_seen_, was_in_other_prompt(hash, prompt_));
  const std::int32_t tokens = std::exchange(uncounted_, 0);
  if (was_seen_) part.seen_before += std::min(tokens, goes_on ? 4 * kBlockTokens : kBlockTokens);
}

}  // namespace lmprof::probe
