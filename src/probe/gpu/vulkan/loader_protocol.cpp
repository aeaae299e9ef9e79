// The layer's side of the protocol by which Khronos's Vulkan loader builds its chain of layers.
#include "probe/gpu/vulkan/layer.h"
// Must come after calls.h, which defines VK_NO_PROTOTYPES.
#include <vulkan/vk_layer.h>

namespace lmprof::probe::gpu::vulkan {
namespace {

// Takes this layer's link off the loader's list, and returns it.
template <class LoaderInfo>
auto* take_link(const void* chain, VkStructureType type) {
  const auto* info = find_in_chain<LoaderInfo>(chain, type);
  while (info->function != VK_LAYER_LINK_INFO) info = find_in_chain<LoaderInfo>(info->pNext, type);
  auto*& first = const_cast<LoaderInfo*>(info)->u.pLayerInfo;
  return std::exchange(first, first->pNext);
}

}  // namespace

NextLayer next_layer(const VkInstanceCreateInfo& info) {
  const auto* link = take_link<VkLayerInstanceCreateInfo>(
      info.pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
  return {link->pfnNextGetInstanceProcAddr, nullptr};
}

NextLayer next_layer(const VkDeviceCreateInfo& info) {
  const auto* link =
      take_link<VkLayerDeviceCreateInfo>(info.pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
  return {link->pfnNextGetInstanceProcAddr, link->pfnNextGetDeviceProcAddr};
}

// The loader answers those itself.
PFN_vkVoidFunction find_without_layer(VkInstance, const char*) { return nullptr; }

}  // namespace lmprof::probe::gpu::vulkan

// NOLINTNEXTLINE(readability-*): the loader's name and header
extern "C" [[gnu::visibility("default")]] VkResult vkNegotiateLoaderLayerInterfaceVersion(
    VkNegotiateLayerInterface* interface) {
  constexpr std::uint32_t kVersion = 2;
  if (interface->loaderLayerInterfaceVersion < kVersion) return VK_ERROR_INITIALIZATION_FAILED;
  interface->loaderLayerInterfaceVersion = kVersion;
  interface->pfnGetInstanceProcAddr = lmprof::probe::gpu::vulkan::find_for_instance;
  interface->pfnGetDeviceProcAddr = lmprof::probe::gpu::vulkan::find_for_device;
  interface->pfnGetPhysicalDeviceProcAddr = nullptr;
  return VK_SUCCESS;
}
