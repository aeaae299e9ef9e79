// Reads a buffer through OpenCL 1.1.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "gpu_limits/reader.h"

namespace lmprof::gpu_limits {
namespace {

// read.comp explains it.
constexpr char kSource[] = R"(
kernel void sweep(global const uint4* source, global uint4* target, uint fills) {
  uint first = get_group_id(0) * 2048 + get_local_id(0);
  if (fills != 0) {
    for (uint row = 0; row < 16; ++row) {
      uint place = first + row * 128;
      target[place] = (place * 2654435761u ^ place >> 7) * (uint4)(1u, 40503u, 2246822519u, 69069u);
    }
    return;
  }
  uint4 sum = (uint4)(0u);
  for (uint row = 0; row < 16; ++row) sum += source[first + row * 128];
  if (sum.x + sum.y + sum.z + sum.w == 0x12345677u) target[first] = sum;
})";

void* library = nullptr;
cl_command_queue queue = nullptr;
cl_kernel kernel = nullptr;

cl_device_id find_device(const char* name) {
  std::array<cl_platform_id, 16> platforms{};
  LMPROF_CALL(clGetPlatformIDs, platforms.size(), platforms.data(), nullptr);
  cl_device_id found = nullptr;
  for (cl_platform_id platform : platforms) {
    if (platform == nullptr) break;
    std::array<cl_device_id, 32> devices{};
    const auto list = LMPROF_FIND(clGetDeviceIDs);  // fails for a platform that has none
    list(platform, CL_DEVICE_TYPE_ALL, devices.size(), devices.data(), nullptr);
    for (cl_device_id device : devices) {
      if (device == nullptr) break;
      std::array<char, 256> own{};
      LMPROF_CALL(clGetDeviceInfo, device, CL_DEVICE_NAME, own.size() - 1, own.data(), nullptr);
      if (std::strcmp(own.data(), name) != 0) continue;
      require(found == nullptr, "telling the device from another");
      found = device;
    }
  }
  require(found != nullptr, "finding the device");
  return found;
}

void run(std::size_t bytes, unsigned passes, bool fills) {
  const cl_uint flag = fills ? 1 : 0;
  const std::size_t threads = bytes / kGroupBytes * kGroupThreads;
  LMPROF_CALL(clSetKernelArg, kernel, 2, sizeof(flag), &flag);
  for (unsigned pass = 0; pass < passes; ++pass) {
    LMPROF_CALL(clEnqueueNDRangeKernel, queue, kernel, 1, nullptr, &threads, &kGroupThreads, 0,
                nullptr, nullptr);
  }
  LMPROF_CALL(clFinish, queue);
}

}  // namespace

Reader open_opencl(const char* name, std::size_t most_bytes) {
  library = open_library("libOpenCL.so.1", "libOpenCL.so");
  cl_device_id device = find_device(name);
  cl_ulong all = 0;
  cl_ulong largest = 0;
  LMPROF_CALL(clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(all), &all, nullptr);
  LMPROF_CALL(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(largest), &largest,
              nullptr);
  const std::size_t bytes = std::bit_floor(std::min<std::size_t>({most_bytes, all / 4, largest}));

  // A call that fails gives null, which the next one refuses.
  cl_context context = LMPROF_FIND(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, nullptr);
  queue = LMPROF_FIND(clCreateCommandQueue)(context, device, 0, nullptr);
  const char* source = kSource;
  cl_program program =
      LMPROF_FIND(clCreateProgramWithSource)(context, 1, &source, nullptr, nullptr);
  LMPROF_CALL(clBuildProgram, program, 1, &device, "", nullptr, nullptr);
  kernel = LMPROF_FIND(clCreateKernel)(program, "sweep", nullptr);
  cl_mem buffer = LMPROF_FIND(clCreateBuffer)(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
  require(buffer != nullptr, "clCreateBuffer");
  for (const cl_uint place : {0, 1})
    LMPROF_CALL(clSetKernelArg, kernel, place, sizeof(cl_mem), static_cast<void*>(&buffer));
  return {bytes, run};
}

}  // namespace lmprof::gpu_limits
