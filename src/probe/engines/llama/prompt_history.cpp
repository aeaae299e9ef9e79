#include "probe/engines/llama/prompt_history.h"

#include <atomic>

#include "probe/runtime/hash.h"

namespace lmprof::probe::llama {
namespace {

constexpr Position kBlockTokens = 16;
// A collision only forgets a block.
std::array<std::atomic<std::uint64_t>, 1 << 15> blocks;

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
      is_new = blocks[hash % blocks.size()].exchange(hash, std::memory_order_relaxed) != hash || is_new;
      repeated += is_new ? 0 : kBlockTokens;
    }
    hash = context;
  }
  new_until = is_new ? position : 0;
  return repeated;
}

}  // namespace lmprof::probe::llama
