// The Vulkan layer's functions for compute pipelines. They give each a name for its dispatches, and
// time its build.
#include <array>
#include <cstdio>

#include "probe/gpu/vulkan/device.h"
#include "probe/runtime/hash.h"

namespace lmprof::probe::gpu::vulkan {
namespace {

constinit StaticName pipeline_build{"Vulkan pipeline build"};

std::uint64_t hash_bytes(const void* data, std::size_t size) {
  return hash_text({static_cast<const char*>(data), size});
}

VkResult on_create_shader(Device& device, PFN_vkCreateShaderModule next, VkDevice handle,
                          const VkShaderModuleCreateInfo* info,
                          const VkAllocationCallbacks* allocator, VkShaderModule* shader) {
  const VkResult result = next(handle, info, allocator, shader);
  if (result == VK_SUCCESS)
    device.shader_hashes.add(*shader, hash_bytes(info->pCode, info->codeSize));
  return result;
}

void on_destroy_shader(Device& device, PFN_vkDestroyShaderModule next, VkDevice handle,
                       VkShaderModule shader, const VkAllocationCallbacks* allocator) {
  device.shader_hashes.erase(shader);
  next(handle, shader, allocator);
}

// Compilers such as TVM and IREE name the entry point. For GLSL's "main", a hash of the code is
// at least the same from run to run.
NameId name_from_shader(Device& device, const VkPipelineShaderStageCreateInfo& stage) {
  if (stage.pName != nullptr && std::string_view(stage.pName) != "main") return intern(stage.pName);
  std::uint64_t hash = 0;
  if (const std::uint64_t* known = device.shader_hashes.find(stage.module)) {
    hash = *known;
  } else if (const auto* code = find_in_chain<VkShaderModuleCreateInfo>(
                 stage.pNext, VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO)) {
    hash = hash_bytes(code->pCode, code->codeSize);
  }
  if (const VkSpecializationInfo* constants = stage.pSpecializationInfo) {
    hash = mix(hash, hash_bytes(constants->pData, constants->dataSize));
  }
  std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), "pipeline %08x", static_cast<unsigned>(hash >> 32));
  return intern(name.data());
}

VkResult on_create_pipelines(Device& device, PFN_vkCreateComputePipelines next, VkDevice handle,
                             VkPipelineCache cache, std::uint32_t count,
                             const VkComputePipelineCreateInfo* infos,
                             const VkAllocationCallbacks* allocator, VkPipeline* pipelines) {
  const Ticks begin = now();
  const VkResult result = next(handle, cache, count, infos, allocator, pipelines);
  if (session().level == Level::kKernel) write_build(pipeline_build.id(), begin);
  // Some may have been made even if the call failed.
  for (std::uint32_t index = 0; index < count; ++index) {
    if (pipelines[index] == VK_NULL_HANDLE) continue;
    device.pipeline_names.add(pipelines[index]) = name_from_shader(device, infos[index].stage);
  }
  return result;
}

void on_destroy_pipeline(Device& device, PFN_vkDestroyPipeline next, VkDevice handle,
                         VkPipeline pipeline, const VkAllocationCallbacks* allocator) {
  device.pipeline_names.erase(pipeline);
  next(handle, pipeline, allocator);
}

VkResult on_set_name(Device& device, PFN_vkSetDebugUtilsObjectNameEXT next, VkDevice handle,
                     const VkDebugUtilsObjectNameInfoEXT* info) {
  if (info->objectType == VK_OBJECT_TYPE_PIPELINE && info->pObjectName != nullptr &&
      *info->pObjectName != '\0') {
    NameId* name = device.pipeline_names.find(reinterpret_cast<VkPipeline>(info->objectHandle));
    if (name != nullptr) *name = intern(info->pObjectName);
  }
  return next != nullptr ? next(handle, info) : VK_SUCCESS;
}

}  // namespace

std::span<const Intercept> pipeline_intercepts() {
  static const std::array kAll = {
      LMPROF_INTERCEPT(CreateShaderModule, on_create_shader),
      LMPROF_INTERCEPT(DestroyShaderModule, on_destroy_shader),
      LMPROF_INTERCEPT(CreateComputePipelines, on_create_pipelines),
      LMPROF_INTERCEPT(DestroyPipeline, on_destroy_pipeline),
      LMPROF_INTERCEPT(SetDebugUtilsObjectNameEXT, on_set_name),
  };
  return kAll;
}

}  // namespace lmprof::probe::gpu::vulkan
