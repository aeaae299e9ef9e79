// A Vulkan instance. The layer asks it what each physical device offers for timing: timestamps,
// their period, and a calibrated clock.
#pragma once

#include <string>

#include "probe/gpu/vulkan/device.h"

namespace lmprof::probe::gpu::vulkan {

class Instance {
 public:
  Instance(VkInstance handle, PFN_vkGetInstanceProcAddr lookup, const VkInstanceCreateInfo& info);

  VkInstance handle() const { return handle_; }
  PFN_vkVoidFunction next(const char* name) const { return lookup_(handle_, name); }
  void destroy(const VkAllocationCallbacks* allocator) const { destroy_(handle_, allocator); }

  // Describes the device that the program is about to create from `info`. Call it only during a
  // recording.
  DeviceFacts facts_of(VkPhysicalDevice physical, const VkDeviceCreateInfo& info) const;

 private:
  Calibration calibration_of(VkPhysicalDevice physical) const;

  template <class Function>
  Function load(const char* name) const {
    return reinterpret_cast<Function>(next(name));
  }

  VkInstance handle_;
  PFN_vkGetInstanceProcAddr lookup_;
  bool allows_calibration_;
  std::string engine_;  // from VkApplicationInfo::pEngineName
  // These are looked up at once. When the instance is complete, the loader would answer with the
  // start of the whole chain, and not with the next layer.
  PFN_vkDestroyInstance destroy_ = load<PFN_vkDestroyInstance>("vkDestroyInstance");
  PFN_vkGetPhysicalDeviceProperties properties_ =
      load<PFN_vkGetPhysicalDeviceProperties>("vkGetPhysicalDeviceProperties");
  PFN_vkGetPhysicalDeviceQueueFamilyProperties families_ =
      load<PFN_vkGetPhysicalDeviceQueueFamilyProperties>(
          "vkGetPhysicalDeviceQueueFamilyProperties");
  PFN_vkEnumerateDeviceExtensionProperties extensions_ =
      load<PFN_vkEnumerateDeviceExtensionProperties>("vkEnumerateDeviceExtensionProperties");
  PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT time_domains_ =
      load<PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT>(
          "vkGetPhysicalDeviceCalibrateableTimeDomainsEXT");
};

}  // namespace lmprof::probe::gpu::vulkan
