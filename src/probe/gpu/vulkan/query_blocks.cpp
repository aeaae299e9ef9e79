// Creates Vulkan timestamp query pools on demand, and cuts them into blocks kept on a free list.
#include "probe/gpu/vulkan/query_blocks.h"

namespace lmprof::probe::gpu::vulkan {

QueryBlocks::~QueryBlocks() {
  for (VkQueryPool pool : pools_) calls_->DestroyQueryPool(device_, pool, nullptr);
}

std::optional<QueryBlock> QueryBlocks::take() {
  const std::lock_guard lock(lock_);
  if (free_.empty()) {
    // A pool may cost one of the few thousand allocations that a driver allows, so they are large.
    constexpr std::uint32_t kPoolSize = 4096;
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = kPoolSize};
    VkQueryPool pool = VK_NULL_HANDLE;
    if (calls_->CreateQueryPool(device_, &info, nullptr, &pool) != VK_SUCCESS) return std::nullopt;
    pools_.push_back(pool);
    for (std::uint32_t first = 0; first < kPoolSize; first += QueryBlock::kQueries) {
      free_.push_back({pool, first});
    }
  }
  const QueryBlock block{free_.back().pool, free_.back().first};
  free_.pop_back();
  return block;
}

void QueryBlocks::give_back(std::span<const QueryBlock> blocks) {
  const std::lock_guard lock(lock_);
  free_.insert(free_.end(), blocks.begin(), blocks.end());
}

}  // namespace lmprof::probe::gpu::vulkan
