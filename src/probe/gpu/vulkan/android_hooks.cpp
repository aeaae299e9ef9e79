// Puts the Vulkan layer between the program and Android's loader, by hooks on the loader's
// functions.
//
// That loader looks for layers in /data/local/debug, which only root may write, and in the folders
// of an app that the device's settings name. Hooks serve a shell's programs too, and change no
// setting.
#include <array>
#include <atomic>

#include "probe/gpu/hooks.h"
#include "probe/gpu/vulkan/layer.h"
#include "probe/hooks/module.h"

namespace lmprof::probe::gpu::vulkan {
namespace {

constexpr std::size_t kMaxIntercepts = 96;
constinit std::array<Intercept, kMaxIntercepts> intercepts{};
constinit std::array<Hook, kMaxIntercepts> hooks{};

constinit std::atomic<PFN_vkGetInstanceProcAddr> loaders_instance_lookup = nullptr;
constinit std::atomic<PFN_vkGetDeviceProcAddr> loaders_device_lookup = nullptr;

// Drivers and layers export some of the same names, and the loader's calls to those are left alone.
bool is_loaders(const void* function) {
  const Module module = module_containing(function);
  const std::string_view path = module.path();
  if (!path.substr(path.rfind('/') + 1).starts_with("libvulkan.so")) return false;
  loaders_instance_lookup =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(module.find("vkGetInstanceProcAddr"));
  loaders_device_lookup =
      reinterpret_cast<PFN_vkGetDeviceProcAddr>(module.find("vkGetDeviceProcAddr"));
  return true;
}

template <std::size_t Index>
void on_call(Call& call, const void* handle, const char* name) {
  static constinit std::atomic<const void*> loaders_function = nullptr;
  if (call.function() != loaders_function) {
    if (!is_loaders(call.function())) return;
    loaders_function = call.function();
  }
  const Intercept& intercept = intercepts[Index];
  // Without an instance, the layer has only vkCreateInstance to give.
  const bool needs_no_instance = intercept.name == "vkCreateInstance" ||
                                 (intercept.name == "vkGetInstanceProcAddr" && handle == nullptr &&
                                  name != nullptr && name == std::string_view("vkCreateInstance"));
  if (needs_no_instance || (handle != nullptr && is_known(handle)))
    call.redirect(reinterpret_cast<const void*>(intercept.function));
}

constexpr auto kUnnamedHooks = []<std::size_t... Indices>(std::index_sequence<Indices...>) {
  return std::array{hook<on_call<Indices>>("", abi::Level::kKernel)...};
}(std::make_index_sequence<kMaxIntercepts>());

}  // namespace

NextLayer next_layer(const VkInstanceCreateInfo&) { return {loaders_instance_lookup, nullptr}; }
NextLayer next_layer(const VkDeviceCreateInfo&) {
  return {loaders_instance_lookup, loaders_device_lookup};
}

PFN_vkVoidFunction find_without_layer(VkInstance handle, const char* name) {
  return loaders_instance_lookup.load()(handle, name);
}

}  // namespace lmprof::probe::gpu::vulkan

namespace lmprof::probe::gpu {

HookTable make_vulkan_hooks() {
  using namespace vulkan;
  std::size_t count = 0;
  for (const auto table : {instance_intercepts(), device_intercepts(), pipeline_intercepts(),
                           command_intercepts(), queue_intercepts()}) {
    for (const Intercept& intercept : table) {
      intercepts.at(count) = intercept;
      hooks[count] = kUnnamedHooks[count];
      hooks[count].symbol = intercept.name;
      hooks[count++].owner = Owner::kVulkanLoader;
    }
  }
  return {hooks.data(), count};
}

}  // namespace lmprof::probe::gpu
