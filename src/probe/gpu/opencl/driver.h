// The functions of one OpenCL library that the probe calls itself. It may be an ICD loader or, as
// on Android, a vendor's driver.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <utility>

namespace lmprof::probe::gpu::opencl {

using Lookup = void* (*)(const char*);

struct Driver {
  // Looks the functions up in the library that holds `function`. False if one is missing.
  bool bind_beside(const void* function);

  decltype(&clGetDeviceInfo) device_info;
  decltype(&clGetKernelInfo) kernel_info;
  decltype(&clGetImageInfo) image_info;
  decltype(&clGetEventInfo) event_info;
  decltype(&clGetEventProfilingInfo) profiling_info;
  decltype(&clRetainEvent) retain_event;
  decltype(&clReleaseEvent) release_event;
  decltype(&clEnqueueMarker) enqueue_marker;  // may be null
};

// Sets where to look for functions that the library doesn't export. Pixel phones hand them out only
// through loadOpenCLPointer.
void set_fallback_lookup(Lookup lookup);

// One OpenCL library may forward to another that is hooked too. While an OwnCall is in scope, the
// OpenCL hooks on this thread only pass their calls on.
class OwnCall {
 public:
  OwnCall() = default;
  OwnCall(const OwnCall&) = delete;
  OwnCall& operator=(const OwnCall&) = delete;
  ~OwnCall() { is_active_ = was_active_; }

  static bool is_active() { return is_active_; }

 private:
  static inline thread_local constinit bool is_active_ = false;
  bool was_active_ = std::exchange(is_active_, true);
};

}  // namespace lmprof::probe::gpu::opencl
