// Looks up the OpenCL functions that the probe calls, first in the library that the program calls.
#include "probe/gpu/opencl/driver.h"

#include <dlfcn.h>

#include <atomic>

#include "probe/hooks/module.h"

namespace lmprof::probe::gpu::opencl {
namespace {

std::atomic<Lookup> fallback_lookup = nullptr;

template <class Function>
bool find(const Module& module, const char* symbol, Function*& function) {
  if (bind(module, symbol, function)) return true;
  const Lookup lookup = fallback_lookup.load();
  function =
      reinterpret_cast<Function*>(lookup != nullptr ? lookup(symbol) : find_anywhere(symbol));
  return function != nullptr;
}

}  // namespace

bool Driver::bind_beside(const void* function) {
  const Module module = module_containing(function);
  // Pins the library in memory, since events are read as late as at exit, when the program may have
  // closed it.
  if (*module.path() != '\0') dlopen(module.path(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  find(module, "clEnqueueMarker", enqueue_marker);
  return find(module, "clGetDeviceInfo", device_info) &&
         find(module, "clGetKernelInfo", kernel_info) &&
         find(module, "clGetImageInfo", image_info) && find(module, "clGetEventInfo", event_info) &&
         find(module, "clGetEventProfilingInfo", profiling_info) &&
         find(module, "clRetainEvent", retain_event) &&
         find(module, "clReleaseEvent", release_event);
}

void set_fallback_lookup(Lookup lookup) { fallback_lookup.store(lookup); }

}  // namespace lmprof::probe::gpu::opencl
