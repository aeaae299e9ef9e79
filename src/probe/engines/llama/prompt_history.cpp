#include "probe/engines/llama/prompt_history.h"

#include <atomic>

#include "probe/runtime/hash.h"

namespace lmprof::probe::llama {
namespace {

constexpr Position kBlockTokens = 16;
std::array<std::array<std::atomic<std::uint64_t>, 8>, 1 << 13> blocks;

// Gives whether it was known. Once its bucket is full, a new block takes the place of another.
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

std::uint32_t PromptHistory::count_repeated(std::uint32_t context, const Batch& batch, const Slice& slice) {
  if (batch.tokens == nullptr || slice.position == kUnknownPosition) return 0;
  Position& new_until = new_until_[static_cast<std::uint32_t>(slice.sequence) % kMaxSequences];
  bool is_new = slice.position > 0 && slice.position == new_until;
  std::uint32_t repeated = 0;
  Position position = slice.position;
  std::uint64_t hash = context;
  for (std::int32_t index = 0; index < batch.size; ++index) {
    const bool has_sequence = batch.sequences != nullptr && batch.sequences[index] != nullptr;
    if ((has_sequence ? batch.sequences[index][0] : 0) != slice.sequence) continue;
    hash = mix(hash, std::uint64_t{static_cast<std::uint32_t>(batch.tokens[index])} << 32 | static_cast<std::uint32_t>(position));
    if (++position % kBlockTokens != 0) continue;
    if (position - slice.position >= kBlockTokens) {
      is_new = !remember(hash) || is_new;
      repeated += is_new ? 0 : kBlockTokens;
    }
    hash = context;
  }
  new_until = is_new ? position : 0;
  return repeated;
}

}  // namespace lmprof::probe::llama
