// Reads a buffer through Vulkan 1.0, with the shader in read.comp.
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "gpu_limits/reader.h"
#include "read_shader.h"

namespace lmprof::gpu_limits {
namespace {

void* library = nullptr;
VkDevice device = nullptr;
VkQueue queue = nullptr;
VkCommandBuffer commands = nullptr;
VkPipelineLayout layout = VK_NULL_HANDLE;
VkPipeline pipeline = VK_NULL_HANDLE;
VkDescriptorSet set = VK_NULL_HANDLE;

VkPhysicalDevice find_device(const char* name, VkPhysicalDeviceLimits& limits) {
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
  VkInstance instance = nullptr;
  LMPROF_CALL(vkCreateInstance, &info, nullptr, &instance);
  std::array<VkPhysicalDevice, 32> all{};
  std::uint32_t count = all.size();
  LMPROF_CALL(vkEnumeratePhysicalDevices, instance, &count, all.data());
  VkPhysicalDevice found = nullptr;
  for (std::uint32_t index = 0; index < count; ++index) {
    VkPhysicalDeviceProperties properties{};
    LMPROF_FIND(vkGetPhysicalDeviceProperties)(all[index], &properties);
    if (std::strcmp(properties.deviceName, name) != 0) continue;
    require(found == nullptr, "telling the device from another");
    found = all[index];
    limits = properties.limits;
  }
  require(found != nullptr, "finding the device");
  return found;
}

void create_device(VkPhysicalDevice physical) {
  std::array<VkQueueFamilyProperties, 16> families{};
  std::uint32_t count = families.size();
  LMPROF_FIND(vkGetPhysicalDeviceQueueFamilyProperties)(physical, &count, families.data());
  std::uint32_t family = 0;
  while (family < count && (families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) ++family;
  require(family < count, "finding a queue that computes");
  const float priority = 1;
  const VkDeviceQueueCreateInfo wanted{
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
  const VkDeviceCreateInfo info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &wanted};
  LMPROF_CALL(vkCreateDevice, physical, &info, nullptr, &device);
  LMPROF_FIND(vkGetDeviceQueue)(device, family, 0, &queue);
  const VkCommandPoolCreateInfo pool_info{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                          VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family};
  VkCommandPool pool = VK_NULL_HANDLE;
  LMPROF_CALL(vkCreateCommandPool, device, &pool_info, nullptr, &pool);
  const VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                        pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  LMPROF_CALL(vkAllocateCommandBuffers, device, &one, &commands);
}

VkBuffer create_buffer(VkPhysicalDevice physical, std::size_t bytes) {
  const VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, bytes,
                                VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
  VkBuffer buffer = VK_NULL_HANDLE;
  LMPROF_CALL(vkCreateBuffer, device, &info, nullptr, &buffer);
  VkMemoryRequirements needs{};
  LMPROF_FIND(vkGetBufferMemoryRequirements)(device, buffer, &needs);
  VkPhysicalDeviceMemoryProperties memory{};
  LMPROF_FIND(vkGetPhysicalDeviceMemoryProperties)(physical, &memory);
  // Vulkan lists the faster of two like types first.
  for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
    if ((needs.memoryTypeBits >> type & 1) == 0 ||
        (memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) == 0)
      continue;
    const VkMemoryAllocateInfo wanted{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                      type};
    VkDeviceMemory allocated = VK_NULL_HANDLE;
    LMPROF_CALL(vkAllocateMemory, device, &wanted, nullptr, &allocated);
    LMPROF_CALL(vkBindBufferMemory, device, buffer, allocated, 0);
    return buffer;
  }
  require(false, "finding the device's own memory");
  return buffer;
}

void create_pipeline(VkBuffer buffer) {
  constexpr VkDescriptorType kType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  constexpr VkShaderStageFlagBits kStage = VK_SHADER_STAGE_COMPUTE_BIT;
  const std::array<VkDescriptorSetLayoutBinding, 2> bindings = {
      {{0, kType, 1, kStage}, {1, kType, 1, kStage}}};
  const VkDescriptorSetLayoutCreateInfo set_info{
      VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, 2, bindings.data()};
  VkDescriptorSetLayout set_layout = VK_NULL_HANDLE;
  LMPROF_CALL(vkCreateDescriptorSetLayout, device, &set_info, nullptr, &set_layout);
  const VkDescriptorPoolSize size{kType, 2};
  const VkDescriptorPoolCreateInfo pool_info{
      VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &size};
  VkDescriptorPool pool = VK_NULL_HANDLE;
  LMPROF_CALL(vkCreateDescriptorPool, device, &pool_info, nullptr, &pool);
  const VkDescriptorSetAllocateInfo one{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                        pool, 1, &set_layout};
  LMPROF_CALL(vkAllocateDescriptorSets, device, &one, &set);
  const VkDescriptorBufferInfo range{buffer, 0, VK_WHOLE_SIZE};
  for (const std::uint32_t binding : {0, 1}) {
    const VkWriteDescriptorSet write{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     nullptr,
                                     set,
                                     binding,
                                     0,
                                     1,
                                     kType,
                                     nullptr,
                                     &range};
    LMPROF_FIND(vkUpdateDescriptorSets)(device, 1, &write, 0, nullptr);
  }

  const VkPushConstantRange flag{kStage, 0, sizeof(std::uint32_t)};
  const VkPipelineLayoutCreateInfo layout_info{
      VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, 1, &flag};
  LMPROF_CALL(vkCreatePipelineLayout, device, &layout_info, nullptr, &layout);
  const VkShaderModuleCreateInfo code{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                      sizeof(kReadShader), kReadShader};
  VkShaderModule shader = VK_NULL_HANDLE;
  LMPROF_CALL(vkCreateShaderModule, device, &code, nullptr, &shader);
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, kStage, shader,
                "main"},
      .layout = layout};
  LMPROF_CALL(vkCreateComputePipelines, device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline);
}

void run(std::size_t bytes, unsigned passes, bool fills) {
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  LMPROF_CALL(vkBeginCommandBuffer, commands, &begin);
  constexpr VkPipelineBindPoint kPoint = VK_PIPELINE_BIND_POINT_COMPUTE;
  LMPROF_FIND(vkCmdBindPipeline)(commands, kPoint, pipeline);
  LMPROF_FIND(vkCmdBindDescriptorSets)(commands, kPoint, layout, 0, 1, &set, 0, nullptr);
  const std::uint32_t flag = fills ? 1 : 0;
  const auto push = LMPROF_FIND(vkCmdPushConstants);
  push(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(flag), &flag);
  // Passes that ran side by side would share their reads.
  constexpr VkPipelineStageFlags kStage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                VK_ACCESS_SHADER_WRITE_BIT,
                                VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  const auto wait = LMPROF_FIND(vkCmdPipelineBarrier);
  const auto dispatch = LMPROF_FIND(vkCmdDispatch);
  for (unsigned pass = 0; pass < passes; ++pass) {
    wait(commands, kStage, kStage, 0, 1, &barrier, 0, nullptr, 0, nullptr);
    dispatch(commands, static_cast<std::uint32_t>(bytes / kGroupBytes), 1, 1);
  }
  LMPROF_CALL(vkEndCommandBuffer, commands);
  const VkSubmitInfo batch{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &commands};
  LMPROF_CALL(vkQueueSubmit, queue, 1, &batch, VK_NULL_HANDLE);
  LMPROF_CALL(vkQueueWaitIdle, queue);
}

}  // namespace

Reader open_vulkan(const char* name, std::size_t most_bytes) {
  require(kReadShader[0] != 0, "finding the shader: the build had no glslangValidator");
  library = open_library("libvulkan.so.1", "libvulkan.so");
  VkPhysicalDeviceLimits limits{};
  VkPhysicalDevice physical = find_device(name, limits);
  const std::size_t bytes =
      std::bit_floor(std::min<std::size_t>(most_bytes, limits.maxStorageBufferRange));
  create_device(physical);
  create_pipeline(create_buffer(physical, bytes));
  return {bytes, run};
}

}  // namespace lmprof::gpu_limits
