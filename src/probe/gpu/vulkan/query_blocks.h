// A pool of Vulkan timestamp queries for one device. Command buffers borrow them a block at a time.
#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "probe/gpu/vulkan/calls.h"

namespace lmprof::probe::gpu::vulkan {

struct QueryBlock {
  static constexpr std::uint32_t kQueries = 128;

  VkQueryPool pool;
  std::uint32_t first;
  std::uint32_t used = 0;
};

class QueryBlocks {
 public:
  QueryBlocks(VkDevice device, const Calls& calls) : device_(device), calls_(&calls) {}
  QueryBlocks(const QueryBlocks&) = delete;
  QueryBlocks& operator=(const QueryBlocks&) = delete;
  ~QueryBlocks();

  // Returns nullopt if the driver refuses another pool.
  std::optional<QueryBlock> take();
  void give_back(std::span<const QueryBlock> blocks);

 private:
  VkDevice device_;
  const Calls* calls_;
  std::mutex lock_;
  std::vector<VkQueryPool> pools_;
  std::vector<QueryBlock> free_;
};

}  // namespace lmprof::probe::gpu::vulkan
