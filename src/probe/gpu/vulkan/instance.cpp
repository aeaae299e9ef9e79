// Asks a Vulkan physical device how its work can be timed: timestamps, query resets, calibration.
#include "probe/gpu/vulkan/instance.h"

#include <algorithm>

#include "probe/runtime/bridge.h"

namespace lmprof::probe::gpu::vulkan {
namespace {

template <class Info>
bool enables(const Info& info, std::string_view extension) {
  const std::span names(info.ppEnabledExtensionNames, info.enabledExtensionCount);
  return std::find(names.begin(), names.end(), extension) != names.end();
}

// For functions that are called once for the count and once for the items.
template <class Item>
std::vector<Item> list(auto function, auto... args) {
  std::uint32_t count = 0;
  function(args..., &count, nullptr);
  std::vector<Item> items(count);
  function(args..., &count, items.data());
  items.resize(count);
  return items;
}

bool enables_host_reset(const VkDeviceCreateInfo& info) {
  const auto* core = find_in_chain<VkPhysicalDeviceVulkan12Features>(
      info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
  const auto* single = find_in_chain<VkPhysicalDeviceHostQueryResetFeatures>(
      info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_QUERY_RESET_FEATURES);
  return (core != nullptr && core->hostQueryReset != VK_FALSE) ||
         (single != nullptr && single->hostQueryReset != VK_FALSE);
}

std::string_view engine_of(const VkInstanceCreateInfo& info) {
  const VkApplicationInfo* program = info.pApplicationInfo;
  return program != nullptr && program->pEngineName != nullptr ? program->pEngineName : "";
}

// Identical cards are numbered in the order in which the program first uses them.
NameId name_of(VkInstance instance, VkPhysicalDevice physical, const char* name) {
  struct Known {
    VkInstance instance;
    VkPhysicalDevice physical;
    NameId name;
  };
  static std::mutex lock;
  static auto* const known = new std::vector<Known>;
  const std::lock_guard guard(lock);
  const NameId plain_name = intern(name);
  std::size_t same_name_counts = 0;
  for (const Known& other : *known) {
    if (other.instance != instance || other.name != plain_name) continue;
    if (other.physical == physical) return device_name(name, same_name_counts);
    ++same_name_counts;
  }
  known->push_back({instance, physical, plain_name});
  return device_name(name, same_name_counts);
}

}  // namespace

Instance::Instance(VkInstance handle, PFN_vkGetInstanceProcAddr lookup,
                   const VkInstanceCreateInfo& info)
    : handle_(handle),
      lookup_(lookup),
      allows_calibration_((info.pApplicationInfo != nullptr &&
                           info.pApplicationInfo->apiVersion >= VK_API_VERSION_1_1) ||
                          enables(info, VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME)),
      engine_(engine_of(info)) {}

Calibration Instance::calibration_of(VkPhysicalDevice physical) const {
  if (!allows_calibration_ || time_domains_ == nullptr) return Calibration::kNone;
  const auto extensions = list<VkExtensionProperties>(extensions_, physical, nullptr);
  if (std::none_of(extensions.begin(), extensions.end(),
                   [](const VkExtensionProperties& extension) {
                     return std::string_view(extension.extensionName) ==
                            VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME;
                   })) {
    return Calibration::kNone;
  }
  const auto domains = list<VkTimeDomainEXT>(time_domains_, physical);
  const auto has = [&](VkTimeDomainEXT domain) {
    return std::find(domains.begin(), domains.end(), domain) != domains.end();
  };
  if (!has(VK_TIME_DOMAIN_DEVICE_EXT)) return Calibration::kNone;
  return has(VK_TIME_DOMAIN_CLOCK_MONOTONIC_EXT) ? Calibration::kWithHost
                                                 : Calibration::kDeviceOnly;
}

DeviceFacts Instance::facts_of(VkPhysicalDevice physical, const VkDeviceCreateInfo& info) const {
  VkPhysicalDeviceProperties properties{};
  properties_(physical, &properties);
  DeviceFacts facts{.name = name_of(handle_, physical, properties.deviceName),
                    .ns_per_tick = properties.limits.timestampPeriod,
                    .reading_waits = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU,
                    .calibration = calibration_of(physical)};
  facts.submits_from_helpers = connect_to_probe()->submits_from_helpers(engine_);
  facts.hides_calibration = facts.calibration != Calibration::kNone &&
                            !enables(info, VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME);
  for (const auto& family : list<VkQueueFamilyProperties>(families_, physical)) {
    // A queue that only copies can write timestamps, but can't reset them.
    Reset reset = enables_host_reset(info) ? Reset::kOnHost : Reset::kImpossible;
    if ((family.queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT)) != 0)
      reset = Reset::kInBuffer;
    facts.families.push_back(
        {family.timestampValidBits, family.timestampValidBits > 0 ? reset : Reset::kImpossible});
  }
  return facts;
}

}  // namespace lmprof::probe::gpu::vulkan
