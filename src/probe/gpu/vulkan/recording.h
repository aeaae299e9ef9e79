// The timed operations and queries of one recording of a Vulkan command buffer. A run is one
// execution of the buffer. A Recording outlives a reset of the buffer, until the times of its last
// run have been read.
#pragma once

#include <memory>
#include <vector>

#include "probe/gpu/device_work.h"
#include "probe/gpu/vulkan/query_blocks.h"

namespace lmprof::probe::gpu::vulkan {

// How the queries of a queue family can be made ready for a run.
enum class Reset { kImpossible, kInBuffer, kOnHost };

struct TimedOperation {
  Operation operation;
  std::uint32_t first_timestamp;  // counted through the recording's blocks; the next one ends it
};

struct Recording {
  Recording(QueryBlocks& lender, Reset how_to_reset, VkCommandBufferUsageFlags flags)
      : source(&lender), reset(how_to_reset), usage(flags) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { source->give_back(blocks); }

  QueryBlocks* source;
  Reset reset;
  VkCommandBufferUsageFlags usage;
  std::vector<TimedOperation> operations;
  std::vector<QueryBlock> blocks;
  std::uint32_t timestamps = 0;
  bool ends_in_timestamp = false;  // only barriers have come since the last timestamp
  std::uint32_t untimed_operations = 0;
  bool waits_for_event = false;
  std::vector<std::shared_ptr<Recording>> secondaries;

  // Guarded by the lock of Submissions. The queries hold the times of the last run only.
  std::uint64_t last_run = 0;
  bool last_run_is_unread = false;
};

}  // namespace lmprof::probe::gpu::vulkan
