// What lmprof's Vulkan layer keeps for each device, and the glue that hands a call of an
// intercepted function to its body.
#pragma once

#include <span>
#include <string_view>
#include <unordered_set>

#include "probe/gpu/vulkan/handle_map.h"
#include "probe/gpu/vulkan/submissions.h"

namespace lmprof::probe::gpu::vulkan {

struct Family {
  std::uint32_t timestamp_bits;
  Reset reset;
};

struct DeviceFacts {
  NameId name = 0;
  std::vector<Family> families;
  float ns_per_tick = 0;
  bool reading_waits = false;
  Calibration calibration = Calibration::kNone;
  bool hides_calibration = false;     // the layer enabled the extension, and the program didn't
  bool submits_from_helpers = false;  // the engine submits on threads that are in no phase
};

struct CommandPool {
  Reset reset;
  std::unordered_set<VkCommandBuffer> buffers;
};

struct CommandBuffer {
  CommandPool* pool;
  std::shared_ptr<Recording> recording;
  NameId pipeline = 0;  // the compute pipeline that is bound
};

struct Device {
  Device(VkDevice device, PFN_vkGetDeviceProcAddr next_lookup, DeviceFacts known)
      : handle(device), lookup(next_lookup), facts(std::move(known)) {}

  VkDevice handle;
  PFN_vkGetDeviceProcAddr lookup;
  DeviceFacts facts;
  Calls calls{handle, lookup};
  QueryBlocks queries{handle, calls};
  Submissions submissions{handle, calls, facts.name, facts.reading_waits};
  HandleMap<VkShaderModule, std::uint64_t> shader_hashes;
  HandleMap<VkPipeline, NameId> pipeline_names;
  HandleMap<VkCommandPool, CommandPool> pools;
  HandleMap<VkCommandBuffer, CommandBuffer> buffers;
};

// All devices, by dispatch key. Never destroyed, because a program's own static objects may hold a
// device.
inline HandleMap<const void*, Device>& devices() {
  static auto* const all = new HandleMap<const void*, Device>;
  return *all;
}

// A function that the layer replaces. Its body takes the Device, the next function in the chain,
// and then that function's arguments.
struct Intercept {
  std::string_view name;
  PFN_vkVoidFunction function;
};

template <auto Next, auto Body>
struct Entry;

template <class Result, class Handle, class... Args, Result (*Calls::*Next)(Handle, Args...),
          auto Body>
struct Entry<Next, Body> {
  static Result call(Handle handle, Args... args) {
    Device& device = *devices().find(dispatch_key(handle));
    return Body(device, device.calls.*Next, handle, args...);
  }
};

#define LMPROF_INTERCEPT(name, ...)                                                           \
  Intercept {                                                                                 \
    "vk" #name, reinterpret_cast<PFN_vkVoidFunction>(&Entry<&Calls::name, __VA_ARGS__>::call) \
  }

std::span<const Intercept> pipeline_intercepts();
std::span<const Intercept> command_intercepts();
std::span<const Intercept> queue_intercepts();

}  // namespace lmprof::probe::gpu::vulkan
