// The hooks on OpenCL's queues. They turn profiling on for every queue, and hide that from a
// program that didn't ask for it.
#include <algorithm>
#include <cstring>

#include "probe/gpu/hooks.h"
#include "probe/gpu/opencl/timed_queue.h"
#include "probe/runtime/per_thread.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::gpu {
namespace opencl {
namespace {

// create(profiling) makes the queue, with profiling added or as the program asked.
template <class Create>
cl_command_queue create_timed(const void* real, cl_device_id device, const Request& request,
                              Create create) {
  if (OwnCall::is_active()) return create(false);
  const OwnCall own_call;
  Driver driver{};
  if (!driver.bind_beside(real)) {
    note("The OpenCL library lacks the functions for reading events, so its work was not timed.");
    return create(false);
  }
  cl_command_queue queue = create(!request.wants_profiling);
  const bool has_profiling = queue != nullptr;
  if (queue == nullptr && !request.wants_profiling) queue = create(false);
  if (queue != nullptr) TimedQueue::add(queue, device, driver, request, has_profiling);
  return queue;
}

cl_command_queue on_create(decltype(&clCreateCommandQueue) real, cl_context context,
                           cl_device_id device, cl_command_queue_properties flags, cl_int* error) {
  const Request request{.wants_profiling = (flags & CL_QUEUE_PROFILING_ENABLE) != 0};
  return create_timed(reinterpret_cast<const void*>(real), device, request, [&](bool profiling) {
    return real(context, device, flags | (profiling ? CL_QUEUE_PROFILING_ENABLE : 0), error);
  });
}

cl_command_queue on_create_from_list(decltype(&clCreateCommandQueueWithProperties) real,
                                     cl_context context, cl_device_id device,
                                     const cl_queue_properties* given, cl_int* error) {
  Request request{.has_list = true};
  std::size_t size = 0;
  while (given != nullptr && given[size] != 0) size += 2;
  if (size + 3 > request.list.size()) return real(context, device, given, error);
  std::copy_n(given, size, request.list.begin());
  request.list_size = given != nullptr ? size + 1 : 0;

  auto with_profiling = request.list;
  std::size_t place = 0;
  while (place < size && with_profiling[place] != CL_QUEUE_PROPERTIES) place += 2;
  const cl_queue_properties flags = with_profiling[place + 1];
  // A device-side queue is left alone, since only kernels enqueue to it.
  if ((flags & CL_QUEUE_ON_DEVICE) != 0) return real(context, device, given, error);
  request.wants_profiling = (flags & CL_QUEUE_PROFILING_ENABLE) != 0;
  with_profiling[place] = CL_QUEUE_PROPERTIES;
  with_profiling[place + 1] = flags | CL_QUEUE_PROFILING_ENABLE;
  return create_timed(reinterpret_cast<const void*>(real), device, request, [&](bool profiling) {
    return real(context, device, profiling ? with_profiling.data() : given, error);
  });
}

TimedQueue* programs_queue(cl_command_queue handle) {
  return OwnCall::is_active() ? nullptr : TimedQueue::find(handle);
}

cl_int on_retain(decltype(&clRetainCommandQueue) real, cl_command_queue handle) {
  if (TimedQueue* queue = programs_queue(handle)) queue->retain();
  const OwnCall own_call;
  return real(handle);
}

cl_int on_release(decltype(&clReleaseCommandQueue) real, cl_command_queue handle) {
  if (TimedQueue* queue = programs_queue(handle)) queue->release();
  const OwnCall own_call;
  return real(handle);
}

cl_int on_queue_info(decltype(&clGetCommandQueueInfo) real, cl_command_queue handle,
                     cl_command_queue_info what, std::size_t room, void* value, std::size_t* size) {
  const TimedQueue* queue = programs_queue(handle);
  if (queue == nullptr || !queue->hides_profiling()) return real(handle, what, room, value, size);
  const Request& request = queue->request();
  if (what == CL_QUEUE_PROPERTIES_ARRAY && request.has_list) {
    std::size_t changed_size = 0;
    if (const cl_int error = real(handle, what, 0, nullptr, &changed_size); error != CL_SUCCESS)
      return error;
    const std::size_t bytes = request.list_size * sizeof(cl_queue_properties);
    if (value != nullptr && room < bytes) return CL_INVALID_VALUE;
    if (value != nullptr) std::memcpy(value, request.list.data(), bytes);
    if (size != nullptr) *size = bytes;
    return CL_SUCCESS;
  }
  const cl_int error = real(handle, what, room, value, size);
  if (what == CL_QUEUE_PROPERTIES && error == CL_SUCCESS && value != nullptr) {
    *static_cast<cl_command_queue_properties*>(value) &=
        ~cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE};
  }
  return error;
}

cl_int on_profiling_info(decltype(&clGetEventProfilingInfo) real, cl_event event,
                         cl_profiling_info what, std::size_t room, void* value, std::size_t* size) {
  static constinit PerThread<Driver> last_driver;
  static thread_local constinit const void* bound_beside = nullptr;
  if (OwnCall::is_active()) return real(event, what, room, value, size);
  const OwnCall own_call;
  const auto* function = reinterpret_cast<const void*>(real);
  Driver& driver = *last_driver;
  static thread_local constinit bool is_bound = false;
  if (!is_bound || bound_beside != function) {
    is_bound = driver.bind_beside(function);
    bound_beside = function;
  }
  cl_command_queue handle = nullptr;
  if (is_bound && driver.event_info != nullptr) {
    driver.event_info(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &handle, nullptr);
  }
  const TimedQueue* queue = TimedQueue::find(handle);
  if (queue != nullptr && queue->hides_profiling()) return CL_PROFILING_INFO_NOT_AVAILABLE;
  return real(event, what, room, value, size);
}

constexpr std::array kQueueTable = {
    hook<on_create>("clCreateCommandQueue", Level::kKernel),
    hook<on_create_from_list>("clCreateCommandQueueWithProperties", Level::kKernel),
    hook<on_create_from_list>("clCreateCommandQueueWithPropertiesKHR", Level::kKernel),
    hook<on_retain>("clRetainCommandQueue", Level::kKernel),
    hook<on_release>("clReleaseCommandQueue", Level::kKernel),
    hook<on_queue_info>("clGetCommandQueueInfo", Level::kKernel),
    hook<on_profiling_info>("clGetEventProfilingInfo", Level::kKernel),
};

}  // namespace
}  // namespace opencl

constinit const HookTable kOpenClQueueHooks = opencl::kQueueTable;

}  // namespace lmprof::probe::gpu
