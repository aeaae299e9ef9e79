// Follows the instances and devices that a program makes, and hands out the layer's versions of
// their functions. In a process without the probe, the layer passes every call on unchanged.
#include "probe/gpu/vulkan/layer.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "probe/gpu/vulkan/instance.h"
#include "probe/runtime/bridge.h"

namespace lmprof::probe::gpu::vulkan {
namespace {

HandleMap<const void*, Instance>& instances() {
  static auto* const all = new HandleMap<const void*, Instance>;
  return *all;
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                         VkInstance* instance) {
  const PFN_vkGetInstanceProcAddr lookup = next_layer(*info).find_for_instance;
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
  const NextLayer next = next_layer(*given);
  const auto create = reinterpret_cast<PFN_vkCreateDevice>(
      next.find_for_instance(instance.handle(), "vkCreateDevice"));
  const PFN_vkGetDeviceProcAddr lookup = next.find_for_device;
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

template <class Function>
PFN_vkVoidFunction untyped(Function* function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

PFN_vkVoidFunction find_in(std::span<const Intercept> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Intercept::name);
  return found != table.end() ? found->function : nullptr;
}

// The layer's own version of a device function, if it has one and the next in the chain has too.
PFN_vkVoidFunction in_place_of(PFN_vkVoidFunction next, std::string_view name) {
  if (const PFN_vkVoidFunction own = find_in(device_intercepts(), name)) return own;
  if (next == nullptr || connect_to_probe() == nullptr) return next;
  for (const auto table : {pipeline_intercepts(), command_intercepts(), queue_intercepts()}) {
    if (const PFN_vkVoidFunction own = find_in(table, name)) return own;
  }
  return next;
}

}  // namespace

std::span<const Intercept> instance_intercepts() {
  static const std::array<Intercept, 4> kAll = {
      {{"vkGetInstanceProcAddr", untyped(find_for_instance)},
       {"vkCreateInstance", untyped(create_instance)},
       {"vkDestroyInstance", untyped(destroy_instance)},
       {"vkCreateDevice", untyped(create_device)}}};
  return kAll;
}

std::span<const Intercept> device_intercepts() {
  static const std::array<Intercept, 2> kAll = {{{"vkGetDeviceProcAddr", untyped(find_for_device)},
                                                 {"vkDestroyDevice", untyped(destroy_device)}}};
  return kAll;
}

bool is_known(const void* handle) {
  return devices().find(dispatch_key(handle)) != nullptr ||
         instances().find(dispatch_key(handle)) != nullptr;
}

PFN_vkVoidFunction find_for_device(VkDevice handle, const char* name) {
  const Device& device = *devices().find(dispatch_key(handle));
  if (device.facts.hides_calibration && std::string_view(name) == "vkGetCalibratedTimestampsEXT")
    return nullptr;
  return in_place_of(device.lookup(handle, name), name);
}

PFN_vkVoidFunction find_for_instance(VkInstance handle, const char* name) {
  if (const PFN_vkVoidFunction own = find_in(instance_intercepts(), name)) return own;
  const Instance* instance = handle != nullptr ? instances().find(dispatch_key(handle)) : nullptr;
  return instance != nullptr ? in_place_of(instance->next(name), name)
                             : find_without_layer(handle, name);
}

}  // namespace lmprof::probe::gpu::vulkan
