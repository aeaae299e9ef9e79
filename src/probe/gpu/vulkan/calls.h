// The Vulkan device functions that lmprof's layer calls. They belong to whatever comes next in the
// chain: another layer, or the driver.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

namespace lmprof::probe::gpu::vulkan {

// An extension's name for a function is kept apart from the core's: only one of them may be valid.
// clang-format off
#define LMPROF_VULKAN_CALLS(X) \
  X(DestroyDevice) X(GetDeviceQueue) X(GetDeviceQueue2) \
  X(CreateShaderModule) X(DestroyShaderModule) X(CreateComputePipelines) X(DestroyPipeline) \
  X(SetDebugUtilsObjectNameEXT) \
  X(CreateCommandPool) X(ResetCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) \
  X(FreeCommandBuffers) X(BeginCommandBuffer) X(ResetCommandBuffer) \
  X(CmdBindPipeline) X(CmdExecuteCommands) \
  X(CmdDispatch) X(CmdDispatchIndirect) X(CmdDispatchBase) X(CmdDispatchBaseKHR) \
  X(CmdCopyBuffer) X(CmdCopyBuffer2) X(CmdCopyBuffer2KHR) X(CmdFillBuffer) X(CmdUpdateBuffer) \
  X(CmdCopyImage) X(CmdCopyImage2) X(CmdCopyImage2KHR) \
  X(CmdCopyBufferToImage) X(CmdCopyBufferToImage2) X(CmdCopyBufferToImage2KHR) \
  X(CmdCopyImageToBuffer) X(CmdCopyImageToBuffer2) X(CmdCopyImageToBuffer2KHR) \
  X(CmdWaitEvents) X(CmdWaitEvents2) X(CmdWaitEvents2KHR) X(CmdBeginRenderPass) \
  X(CmdBeginRenderPass2) X(CmdBeginRenderPass2KHR) X(CmdBeginRendering) X(CmdBeginRenderingKHR) \
  X(CmdBlitImage) X(CmdBlitImage2) X(CmdResolveImage) X(CmdClearColorImage) \
  X(CmdCopyQueryPoolResults) X(CmdTraceRaysKHR) X(CmdBuildAccelerationStructuresKHR) \
  X(QueueSubmit) X(QueueSubmit2) X(QueueSubmit2KHR) X(QueueWaitIdle) X(DeviceWaitIdle) \
  X(WaitForFences) X(GetFenceStatus) X(WaitSemaphores) X(WaitSemaphoresKHR) \
  X(GetSemaphoreCounterValue) X(GetSemaphoreCounterValueKHR) X(DestroySemaphore) \
  X(CreateQueryPool) X(DestroyQueryPool) X(CmdResetQueryPool) X(ResetQueryPool) \
  X(ResetQueryPoolEXT) X(CmdWriteTimestamp) X(GetQueryPoolResults) X(GetCalibratedTimestampsEXT)
// clang-format on

struct Calls {
#define LMPROF_DECLARE(name) PFN_vk##name name = nullptr;
  LMPROF_VULKAN_CALLS(LMPROF_DECLARE)
#undef LMPROF_DECLARE

  Calls(VkDevice device, PFN_vkGetDeviceProcAddr lookup) {
#define LMPROF_LOAD(name) name = reinterpret_cast<PFN_vk##name>(lookup(device, "vk" #name));
    LMPROF_VULKAN_CALLS(LMPROF_LOAD)
#undef LMPROF_LOAD
  }
};

#undef LMPROF_VULKAN_CALLS

// The first struct of that type in a pNext chain, or null.
template <class Struct>
const Struct* find_in_chain(const void* chain, VkStructureType type) {
  const auto* link = static_cast<const VkBaseInStructure*>(chain);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<const Struct*>(link);
}

}  // namespace lmprof::probe::gpu::vulkan
