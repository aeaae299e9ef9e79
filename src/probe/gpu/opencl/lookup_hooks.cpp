// Hands out the hooks where a program finds OpenCL's functions other than through dlsym.
#include "probe/gpu/hooks.h"
#include "probe/gpu/opencl/driver.h"
#include "probe/hooks/patcher.h"
#include "probe/runtime/session.h"

namespace lmprof::probe::gpu {
namespace opencl {
namespace {

void* hooked(const char* symbol, void* function) {
  const Hook* hook = symbol != nullptr && function != nullptr ? find_hook(symbol) : nullptr;
  return hook != nullptr && !OwnCall::is_active() ? thunk_for(*hook, function) : function;
}

void* on_extension_lookup(void* (*real)(cl_platform_id, const char*), cl_platform_id platform,
                          const char* symbol) {
  return hooked(symbol, real(platform, symbol));
}

void* on_lookup(Lookup real, const char* symbol) { return hooked(symbol, real(symbol)); }

void* on_pixel_lookup(Lookup real, const char* symbol) {
  set_fallback_lookup(real);
  return on_lookup(real, symbol);
}

constexpr std::array kLookupTable = {
    hook<on_extension_lookup>("clGetExtensionFunctionAddressForPlatform", Level::kKernel),
    hook<on_lookup>("clGetExtensionFunctionAddress", Level::kKernel),
    hook<on_pixel_lookup>("loadOpenCLPointer", Level::kKernel),
};

}  // namespace
}  // namespace opencl

constinit const HookTable kOpenClLookupHooks = opencl::kLookupTable;

}  // namespace lmprof::probe::gpu
