// The Vulkan layer's functions for instances and devices. A loader reaches them through its chain
// of layers (loader_protocol.cpp), and on Android the probe's hooks do (android_hooks.cpp).
#pragma once

#include "probe/gpu/vulkan/device.h"

namespace lmprof::probe::gpu::vulkan {

// The functions by which the layer finds what lies below it.
struct NextLayer {
  PFN_vkGetInstanceProcAddr find_for_instance;
  PFN_vkGetDeviceProcAddr find_for_device;
};

// Each way into the layer defines these, for the creation of an instance and of a device.
NextLayer next_layer(const VkInstanceCreateInfo& info);
NextLayer next_layer(const VkDeviceCreateInfo& info);

// They also answer a lookup without an instance, or with one that the layer doesn't know.
PFN_vkVoidFunction find_without_layer(VkInstance handle, const char* name);

// The layer's vkGetInstanceProcAddr and vkGetDeviceProcAddr.
PFN_vkVoidFunction find_for_instance(VkInstance handle, const char* name);
PFN_vkVoidFunction find_for_device(VkDevice handle, const char* name);

// The functions that the layer replaces and that belong to no device.
std::span<const Intercept> instance_intercepts();
// Those that look up a device's functions, and destroy it.
std::span<const Intercept> device_intercepts();

// Whether a dispatchable handle belongs to an instance or a device that was made through the layer.
bool is_known(const void* handle);

}  // namespace lmprof::probe::gpu::vulkan
