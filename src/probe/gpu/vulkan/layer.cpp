// The entry points of lmprof's Vulkan layer, and its side of the loader's protocol. In a process
// without the probe, the layer passes every call on unchanged.
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "probe/gpu/vulkan/instance.h"
#include "probe/runtime/bridge.h"
// Must come after calls.h, which defines VK_NO_PROTOTYPES.
#include <vulkan/vk_layer.h>

namespace lmprof::probe::gpu::vulkan {
namespace {

HandleMap<const void*, Instance>& instances() {
  static auto* const all = new HandleMap<const void*, Instance>;
  return *all;
}

// Takes this layer's link off the loader's list, and returns it.
template <class LoaderInfo>
auto* take_link(const void* chain, VkStructureType type) {
  const auto* info = find_in_chain<LoaderInfo>(chain, type);
  while (info->function != VK_LAYER_LINK_INFO) info = find_in_chain<LoaderInfo>(info->pNext, type);
  auto*& first = const_cast<LoaderInfo*>(info)->u.pLayerInfo;
  return std::exchange(first, first->pNext);
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                         VkInstance* instance) {
  const auto lookup = take_link<VkLayerInstanceCreateInfo>(
                          info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
                          ->pfnNextGetInstanceProcAddr;
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(
      lookup(nullptr, "vkCreateInstance"))(info, allocator, instance);
  if (result == VK_SUCCESS) instances().add(dispatch_key(*instance), *instance, lookup, *info);
  return result;
}

void destroy_instance(VkInstance handle, const VkAllocationCallbacks* allocator) {
  if (handle == nullptr) return;
  const Instance instance = *instances().find(dispatch_key(handle));
  instances().erase(dispatch_key(handle));
  instance.destroy(allocator);
}

// The exit handler is registered after the driver's own, so that it runs before them.
void read_what_is_done_at_exit() {
  static const pid_t owner = getpid();
  [[maybe_unused]] static const int registered = std::atexit([] {
    if (getpid() == owner) devices().for_each([](Device& device) { device.submissions.on_exit(); });
  });
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* given,
                       const VkAllocationCallbacks* allocator, VkDevice* device) {
  const Instance& instance = *instances().find(dispatch_key(physical));
  const VkLayerDeviceLink* link =
      take_link<VkLayerDeviceCreateInfo>(given->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
  const auto create = reinterpret_cast<PFN_vkCreateDevice>(
      link->pfnNextGetInstanceProcAddr(instance.handle(), "vkCreateDevice"));
  const PFN_vkGetDeviceProcAddr lookup = link->pfnNextGetDeviceProcAddr;
  const bool records = connect_to_probe() != nullptr;
  DeviceFacts facts = records ? instance.facts_of(physical, *given) : DeviceFacts{};

  VkDeviceCreateInfo info = *given;
  std::vector extensions(info.ppEnabledExtensionNames,
                         info.ppEnabledExtensionNames + info.enabledExtensionCount);
  if (facts.hides_calibration) extensions.push_back(VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME);
  info.enabledExtensionCount = static_cast<std::uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  const VkResult result = create(physical, &info, allocator, device);
  if (result != VK_SUCCESS) return result;

  Device& added = devices().add(dispatch_key(*device), *device, lookup, std::move(facts));
  if (added.calls.GetCalibratedTimestampsEXT == nullptr)
    added.facts.calibration = Calibration::kNone;
  if (records) {
    session().engine_processes.fetch_add(1);
    read_what_is_done_at_exit();
  }
  return result;
}

void destroy_device(VkDevice handle, const VkAllocationCallbacks* allocator) {
  if (handle == nullptr) return;
  Device& device = *devices().find(dispatch_key(handle));
  const PFN_vkDestroyDevice next = device.calls.DestroyDevice;
  // The program should have waited for its work by now. If it hasn't, the layer doesn't wait
  // either.
  device.submissions.on_exit();
  devices().erase(dispatch_key(handle));
  next(handle, allocator);
}

PFN_vkVoidFunction find_for_device(VkDevice handle, const char* name);
PFN_vkVoidFunction find_for_instance(VkInstance handle, const char* name);

template <class Function>
PFN_vkVoidFunction untyped(Function* function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

// The layer's own version of a device function, if it has one and the next in the chain has too.
PFN_vkVoidFunction in_place_of(PFN_vkVoidFunction next, std::string_view name) {
  if (name == "vkGetDeviceProcAddr") return untyped(find_for_device);
  if (name == "vkDestroyDevice") return untyped(destroy_device);
  if (next == nullptr || connect_to_probe() == nullptr) return next;
  for (const auto table : {pipeline_intercepts(), command_intercepts(), queue_intercepts()}) {
    for (const Intercept& intercept : table) {
      if (intercept.name == name) return intercept.function;
    }
  }
  return next;
}

PFN_vkVoidFunction find_for_device(VkDevice handle, const char* name) {
  const Device& device = *devices().find(dispatch_key(handle));
  if (device.facts.hides_calibration && std::string_view(name) == "vkGetCalibratedTimestampsEXT")
    return nullptr;
  return in_place_of(device.lookup(handle, name), name);
}

PFN_vkVoidFunction find_for_instance(VkInstance handle, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "vkGetInstanceProcAddr") return untyped(find_for_instance);
  if (wanted == "vkCreateInstance") return untyped(create_instance);
  if (wanted == "vkDestroyInstance") return untyped(destroy_instance);
  if (wanted == "vkCreateDevice") return untyped(create_device);
  const Instance* instance = handle != nullptr ? instances().find(dispatch_key(handle)) : nullptr;
  return in_place_of(instance != nullptr ? instance->next(name) : nullptr, name);
}

}  // namespace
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
