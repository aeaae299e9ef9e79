// Follows command buffers, and puts timestamps around each dispatch and copy in them.
#include <array>

#include "probe/gpu/vulkan/device.h"

namespace lmprof::probe::gpu::vulkan {
namespace {

constinit StaticName unnamed_dispatch{"unnamed dispatch"};
constinit StaticName buffer_copy{"buffer copy"};
constinit StaticName image_copy{"image copy"};

void retire(Device& device, VkCommandBuffer handle) {
  CommandBuffer* buffer = device.buffers.find(handle);
  if (buffer == nullptr || buffer->recording == nullptr) return;
  device.submissions.on_retired(*buffer->recording);
  *buffer = {buffer->pool};
}

VkResult on_create_pool(Device& device, PFN_vkCreateCommandPool next, VkDevice handle,
                        const VkCommandPoolCreateInfo* info, const VkAllocationCallbacks* allocator,
                        VkCommandPool* pool) {
  const VkResult result = next(handle, info, allocator, pool);
  const bool allows_queries = (info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT) == 0 &&
                              info->queueFamilyIndex < device.facts.families.size();
  if (result == VK_SUCCESS) {
    device.pools.add(
        *pool, CommandPool{allows_queries ? device.facts.families[info->queueFamilyIndex].reset
                                          : Reset::kImpossible});
  }
  return result;
}

VkResult on_reset_pool(Device& device, PFN_vkResetCommandPool next, VkDevice handle,
                       VkCommandPool pool, VkCommandPoolResetFlags flags) {
  if (const CommandPool* known = device.pools.find(pool)) {
    for (VkCommandBuffer buffer : known->buffers) retire(device, buffer);
  }
  return next(handle, pool, flags);
}

void on_destroy_pool(Device& device, PFN_vkDestroyCommandPool next, VkDevice handle,
                     VkCommandPool pool, const VkAllocationCallbacks* allocator) {
  if (const CommandPool* known = device.pools.find(pool)) {
    for (VkCommandBuffer buffer : known->buffers) {
      retire(device, buffer);
      device.buffers.erase(buffer);
    }
    device.pools.erase(pool);
  }
  next(handle, pool, allocator);
}

VkResult on_allocate(Device& device, PFN_vkAllocateCommandBuffers next, VkDevice handle,
                     const VkCommandBufferAllocateInfo* info, VkCommandBuffer* buffers) {
  const VkResult result = next(handle, info, buffers);
  CommandPool* pool = device.pools.find(info->commandPool);
  if (result != VK_SUCCESS || pool == nullptr) return result;
  for (VkCommandBuffer buffer : std::span(buffers, info->commandBufferCount)) {
    pool->buffers.insert(buffer);
    device.buffers.add(buffer, CommandBuffer{pool});
  }
  return result;
}

void on_free(Device& device, PFN_vkFreeCommandBuffers next, VkDevice handle, VkCommandPool pool,
             std::uint32_t count, const VkCommandBuffer* buffers) {
  CommandPool* known = device.pools.find(pool);
  for (VkCommandBuffer buffer : std::span(buffers, known != nullptr ? count : 0)) {
    retire(device, buffer);
    device.buffers.erase(buffer);
    known->buffers.erase(buffer);
  }
  next(handle, pool, count, buffers);
}

VkResult on_reset(Device& device, PFN_vkResetCommandBuffer next, VkCommandBuffer handle,
                  VkCommandBufferResetFlags flags) {
  retire(device, handle);
  return next(handle, flags);
}

VkResult on_begin(Device& device, PFN_vkBeginCommandBuffer next, VkCommandBuffer handle,
                  const VkCommandBufferBeginInfo* info) {
  retire(device, handle);
  CommandBuffer* buffer = device.buffers.find(handle);
  if (buffer != nullptr && level() == Level::kKernel) {
    Reset reset = buffer->pool->reset;
    // The host may not reset queries that an earlier submission of the buffer still uses.
    if (reset == Reset::kOnHost &&
        (info->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) != 0) {
      reset = Reset::kImpossible;
    }
    buffer->recording = std::make_shared<Recording>(device.queries, reset, info->flags);
  }
  return next(handle, info);
}

void on_bind(Device& device, PFN_vkCmdBindPipeline next, VkCommandBuffer handle,
             VkPipelineBindPoint point, VkPipeline pipeline) {
  next(handle, point, pipeline);
  if (point != VK_PIPELINE_BIND_POINT_COMPUTE) return;
  const NameId* name = device.pipeline_names.find(pipeline);
  if (CommandBuffer* buffer = device.buffers.find(handle))
    buffer->pipeline = name != nullptr ? *name : 0;
}

void on_execute(Device& device, PFN_vkCmdExecuteCommands next, VkCommandBuffer handle,
                std::uint32_t count, const VkCommandBuffer* secondaries) {
  next(handle, count, secondaries);
  const CommandBuffer* buffer = device.buffers.find(handle);
  if (buffer == nullptr || buffer->recording == nullptr) return;
  buffer->recording->ends_in_timestamp = false;
  for (VkCommandBuffer secondary : std::span(secondaries, count)) {
    const CommandBuffer* known = device.buffers.find(secondary);
    if (known != nullptr && known->recording != nullptr)
      buffer->recording->secondaries.push_back(known->recording);
  }
}

void write_timestamp(Device& device, VkCommandBuffer handle, Recording& recording) {
  QueryBlock& block = recording.blocks.back();
  device.calls.CmdWriteTimestamp(handle, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, block.pool,
                                 block.first + block.used++);
  ++recording.timestamps;
  recording.ends_in_timestamp = true;
}

// Makes sure that a timestamp comes before the next operation, and that a query is free for one
// after it. False if that is not possible.
bool begin_operation(Device& device, VkCommandBuffer handle, Recording& recording) {
  if (recording.blocks.empty() || recording.blocks.back().used + 2 > QueryBlock::kQueries) {
    recording.ends_in_timestamp = false;
    const auto block = recording.reset != Reset::kImpossible ? device.queries.take() : std::nullopt;
    if (!block) return false;
    recording.blocks.push_back(*block);
    if (recording.reset == Reset::kInBuffer) {
      device.calls.CmdResetQueryPool(handle, block->pool, block->first, QueryBlock::kQueries);
    }
  }
  if (!recording.ends_in_timestamp) write_timestamp(device, handle, recording);
  return true;
}

// Records a command between two timestamps. A timestamp waits for all earlier work, and one
// operation's end is the next one's start. So each operation gets the time by which it prolonged
// the buffer, its barrier included, and the sum stays true even where operations overlap.
template <auto Describe>
constexpr auto kTimed = [](Device& device, auto next, VkCommandBuffer handle, auto... args) {
  const CommandBuffer* buffer = device.buffers.find(handle);
  if (buffer == nullptr || buffer->recording == nullptr) return next(handle, args...);
  Recording& recording = *buffer->recording;
  if (!begin_operation(device, handle, recording)) {
    ++recording.untimed_operations;
    return next(handle, args...);
  }
  recording.operations.push_back({Describe(*buffer, args...), recording.timestamps - 1});
  recording.operations.back().operation.origin = current_origin();
  count_timed_operation();
  next(handle, args...);
  write_timestamp(device, handle, recording);
};

// For a command that is not timed. It forces a new timestamp before the next operation, so that its
// time doesn't count for that one.
constexpr auto kUntimed = [](Device& device, auto next, VkCommandBuffer handle, auto... args) {
  const CommandBuffer* buffer = device.buffers.find(handle);
  if (buffer != nullptr && buffer->recording != nullptr)
    buffer->recording->ends_in_timestamp = false;
  next(handle, args...);
};

constexpr auto kWaitForEvents = [](Device& device, auto next, VkCommandBuffer handle,
                                   auto... args) {
  const CommandBuffer* buffer = device.buffers.find(handle);
  if (buffer != nullptr && buffer->recording != nullptr) buffer->recording->waits_for_event = true;
  kUntimed(device, next, handle, args...);
};

constexpr auto kDispatch = [](const CommandBuffer& buffer, auto...) {
  return Operation{.name = buffer.pipeline != 0 ? buffer.pipeline : unnamed_dispatch.id()};
};

// An image copy has no size. That would need the image's format, which the layer doesn't follow.
constexpr auto kImageCopy = [](const CommandBuffer&, auto...) {
  return Operation{.name = image_copy.id(), .is_copy = true};
};

template <class Region>
Operation copy_of(std::span<const Region> regions) {
  Operation copy{.name = buffer_copy.id(), .is_copy = true};
  for (const Region& region : regions) copy.bytes += region.size;
  return copy;
}

Operation copy(const CommandBuffer&, VkBuffer, VkBuffer, std::uint32_t count,
               const VkBufferCopy* regions) {
  return copy_of(std::span(regions, count));
}

Operation copy2(const CommandBuffer&, const VkCopyBufferInfo2* info) {
  return copy_of(std::span(info->pRegions, info->regionCount));
}

Operation fill(const CommandBuffer&, VkBuffer, VkDeviceSize, VkDeviceSize size, std::uint32_t) {
  return {.name = names::fill.id(), .is_copy = true, .bytes = size != VK_WHOLE_SIZE ? size : 0};
}

Operation update(const CommandBuffer&, VkBuffer, VkDeviceSize, VkDeviceSize size, const void*) {
  return {.name = names::copy_to_device.id(), .is_copy = true, .bytes = size};
}

}  // namespace

std::span<const Intercept> command_intercepts() {
  static const std::array kAll = {
      LMPROF_INTERCEPT(CreateCommandPool, on_create_pool),
      LMPROF_INTERCEPT(ResetCommandPool, on_reset_pool),
      LMPROF_INTERCEPT(DestroyCommandPool, on_destroy_pool),
      LMPROF_INTERCEPT(AllocateCommandBuffers, on_allocate),
      LMPROF_INTERCEPT(FreeCommandBuffers, on_free),
      LMPROF_INTERCEPT(ResetCommandBuffer, on_reset),
      LMPROF_INTERCEPT(BeginCommandBuffer, on_begin),
      LMPROF_INTERCEPT(CmdBindPipeline, on_bind),
      LMPROF_INTERCEPT(CmdExecuteCommands, on_execute),
      LMPROF_INTERCEPT(CmdDispatch, kTimed<kDispatch>),
      LMPROF_INTERCEPT(CmdDispatchIndirect, kTimed<kDispatch>),
      LMPROF_INTERCEPT(CmdDispatchBase, kTimed<kDispatch>),
      LMPROF_INTERCEPT(CmdDispatchBaseKHR, kTimed<kDispatch>),
      LMPROF_INTERCEPT(CmdCopyBuffer, kTimed<copy>),
      LMPROF_INTERCEPT(CmdCopyBuffer2, kTimed<copy2>),
      LMPROF_INTERCEPT(CmdCopyBuffer2KHR, kTimed<copy2>),
      LMPROF_INTERCEPT(CmdFillBuffer, kTimed<fill>),
      LMPROF_INTERCEPT(CmdUpdateBuffer, kTimed<update>),
      LMPROF_INTERCEPT(CmdCopyImage, kTimed<kImageCopy>),
      LMPROF_INTERCEPT(CmdCopyImage2, kTimed<kImageCopy>),
      LMPROF_INTERCEPT(CmdCopyImage2KHR, kTimed<kImageCopy>),
      LMPROF_INTERCEPT(CmdCopyBufferToImage, kTimed<kImageCopy>),
      LMPROF_INTERCEPT(CmdCopyBufferToImage2, kTimed<kImageCopy>),
      LMPROF_INTERCEPT(CmdCopyBufferToImage2KHR, kTimed<kImageCopy>),
      LMPROF_INTERCEPT(CmdCopyImageToBuffer, kTimed<kImageCopy>),
      LMPROF_INTERCEPT(CmdCopyImageToBuffer2, kTimed<kImageCopy>),
      LMPROF_INTERCEPT(CmdCopyImageToBuffer2KHR, kTimed<kImageCopy>),
      LMPROF_INTERCEPT(CmdWaitEvents, kWaitForEvents),
      LMPROF_INTERCEPT(CmdWaitEvents2, kWaitForEvents),
      LMPROF_INTERCEPT(CmdWaitEvents2KHR, kWaitForEvents),
      LMPROF_INTERCEPT(CmdBeginRenderPass, kUntimed),
      LMPROF_INTERCEPT(CmdBeginRenderPass2, kUntimed),
      LMPROF_INTERCEPT(CmdBeginRenderPass2KHR, kUntimed),
      LMPROF_INTERCEPT(CmdBeginRendering, kUntimed),
      LMPROF_INTERCEPT(CmdBeginRenderingKHR, kUntimed),
      LMPROF_INTERCEPT(CmdBlitImage, kUntimed),
      LMPROF_INTERCEPT(CmdBlitImage2, kUntimed),
      LMPROF_INTERCEPT(CmdResolveImage, kUntimed),
      LMPROF_INTERCEPT(CmdClearColorImage, kUntimed),
      LMPROF_INTERCEPT(CmdCopyQueryPoolResults, kUntimed),
      LMPROF_INTERCEPT(CmdTraceRaysKHR, kUntimed),
      LMPROF_INTERCEPT(CmdBuildAccelerationStructuresKHR, kUntimed),

  };
  return kAll;
}

}  // namespace lmprof::probe::gpu::vulkan
