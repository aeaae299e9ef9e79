// The hooks on the OpenCL calls that enqueue kernels and copies. A command's times come from its
// event, so each gets an event whether the program asked for one or not.
#include <limits>
#include <tuple>

#include "probe/gpu/hooks.h"
#include "probe/gpu/opencl/timed_queue.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::gpu {
namespace opencl {
namespace {

constinit StaticName enqueue_name{"clEnqueue"};
constinit StaticName blocking_copy{"blocking clEnqueue"};
constinit StaticName map_name{"map"};
constinit StaticName unmap_name{"unmap"};
constinit StaticName svm_copy_name{"copy"};
constinit StaticName unnamed_kernel{"unnamed kernel"};

// The kernel's name is asked for at each launch. Handles are reused, so a cache that missed a
// release would misname kernels.
Operation kernel_operation(const Driver& driver, cl_kernel kernel) {
  std::array<char, 1024> name;
  std::size_t size = 0;
  const bool has_name = driver.kernel_info(kernel, CL_KERNEL_FUNCTION_NAME, name.size(),
                                           name.data(), &size) == CL_SUCCESS &&
                        size > 1;
  return {.name = has_name ? intern({name.data(), size - 1}) : unnamed_kernel.id()};
}

// Each of these describes a command from its arguments, among which the queue is number 0.
struct Range {
  static Operation describe(const Driver& driver, const auto& arguments) {
    Operation operation = kernel_operation(driver, std::get<1>(arguments));
    const auto copy = [&](const std::size_t* sizes, std::array<std::uint32_t, 3>& to) {
      for (cl_uint axis = 0; sizes != nullptr && axis < std::min(std::get<2>(arguments), 3U);
           ++axis) {
        to[axis] = static_cast<std::uint32_t>(
            std::min<std::size_t>(sizes[axis], std::numeric_limits<std::uint32_t>::max()));
      }
    };
    copy(std::get<4>(arguments), operation.global_size);
    copy(std::get<5>(arguments), operation.local_size);
    return operation;
  }
};

struct Task {
  static Operation describe(const Driver& driver, const auto& arguments) {
    return kernel_operation(driver, std::get<1>(arguments));
  }
};

template <StaticName& Name, std::size_t Size>
struct Bytes {
  static Operation describe(const Driver&, const auto& arguments) {
    return {.name = Name.id(), .is_copy = true, .bytes = std::get<Size>(arguments)};
  }
};

// A region is in bytes, or in the pixels of the image that is argument `Image`.
template <StaticName& Name, std::size_t Region, std::size_t Image = 0>
struct Box {
  static Operation describe(const Driver& driver, const auto& arguments) {
    std::size_t unit = 1;
    if constexpr (Image != 0) {
      unit = 0;
      driver.image_info(std::get<Image>(arguments), CL_IMAGE_ELEMENT_SIZE, sizeof(unit), &unit,
                        nullptr);
    }
    const std::size_t* region = std::get<Region>(arguments);
    return {.name = Name.id(), .is_copy = true, .bytes = region[0] * region[1] * region[2] * unit};
  }
};

// An unmap has no bytes, since those were counted when the memory was mapped.
struct Unmap {
  static Operation describe(const Driver&, const auto&) {
    return {.name = unmap_name.id(), .is_copy = true};
  }
};

// The event pointer of the command that this thread is enqueuing. A nested call with the same
// pointer is one OpenCL library forwarding to another.
thread_local constinit const cl_event* enqueuing = nullptr;

struct Enqueued {
  Ticks begin;
  std::uint64_t begin_ns;
  Ticks end;
  std::uint64_t end_ns;
  cl_event event;
  bool program_has_event;
  bool blocked;
};

void watch(TimedQueue& queue, const Enqueued& enqueued, Operation operation) {
  operation.origin = current_origin();
  const Id phase = operation.origin.phase;
  const std::uint64_t launch =
      write_launch(enqueue_name.id(), enqueued.begin, enqueued.end, phase, 1);
  if (enqueued.blocked) write_wait(blocking_copy.id(), enqueued.begin, enqueued.end);
  if (enqueued.event == nullptr) return write_missing(launch, phase, reasons::no_timestamps.id());
  if (enqueued.program_has_event) queue.driver().retain_event(enqueued.event);
  count_timed_operation();
  queue.watch({enqueued.event, launch, enqueued.begin_ns, enqueued.end_ns, operation});
  if (enqueued.blocked) queue.collect(Collect::kFinished);
}

template <class Function, class Description, std::size_t Blocking>
struct Enqueue;

template <class Result, class... Args, class Description, std::size_t Blocking>
struct Enqueue<Result(Args...), Description, Blocking> {
  // A call that maps memory returns the address. Its last argument is then for the error, and the
  // one before for the event.
  static constexpr bool kIsMap = std::is_pointer_v<Result>;
  static constexpr std::size_t kLast = sizeof...(Args) - 1;

  static Result run(Result (*real)(Args...), Args... args) {
    std::tuple<Args...> arguments(args...);
    cl_event*& event = std::get < kIsMap ? kLast - 1 : kLast > (arguments);
    const bool is_forwarded = OwnCall::is_active() || (event != nullptr && event == enqueuing);
    if (is_forwarded || level() != Level::kKernel) return real(args...);
    TimedQueue* queue = TimedQueue::find(std::get<0>(arguments));
    if (queue == nullptr) {
      const Ticks begin = now();
      return unobserved(begin, real(args...));
    }

    cl_event own_event = nullptr;
    cl_int own_error = CL_SUCCESS;
    Enqueued enqueued{.program_has_event = event != nullptr};
    if (event == nullptr && queue->has_profiling()) event = &own_event;
    if constexpr (kIsMap) {
      if (std::get<kLast>(arguments) == nullptr) std::get<kLast>(arguments) = &own_error;
    }
    if constexpr (Blocking != 0) enqueued.blocked = std::get<Blocking>(arguments) != CL_FALSE;

    const cl_event* outer = std::exchange(enqueuing, event);
    enqueued.begin = now();
    enqueued.begin_ns = abi::monotonic_ns();
    const Result result = std::apply(real, arguments);
    enqueued.end_ns = abi::monotonic_ns();
    enqueued.end = now();
    enqueuing = outer;

    if (const cl_int error = error_of(result, arguments); error != CL_SUCCESS) {
      write_missing(0, 0, reason_with_code("the driver refused them", "OpenCL", error));
      return result;
    }
    const OwnCall own_call;
    if (queue->has_profiling()) enqueued.event = *event;
    watch(*queue, enqueued, Description::describe(queue->driver(), arguments));
    return result;
  }

  static cl_int error_of(Result result, const std::tuple<Args...>& arguments) {
    if constexpr (kIsMap) {
      return *std::get<kLast>(arguments);
    } else {
      return result;
    }
  }

  static Result unobserved(Ticks begin, Result result) {
    const bool succeeded = (result == Result{}) != kIsMap;
    const Id phase = current_origin().phase;
    if (succeeded)
      write_missing(write_launch(enqueue_name.id(), begin, now(), phase, 1), phase,
                    reasons::unseen_queue.id());
    return result;
  }
};

// `Blocking` is the number of the argument that says whether the call blocks, if it has one.
template <class Function, class Description, std::size_t Blocking = 0>
constexpr Hook command(std::string_view symbol) {
  return hook<&Enqueue<Function, Description, Blocking>::run>(symbol, Level::kKernel);
}

using namespace names;

#define LMPROF_COMMAND(function, ...) command<decltype(function), __VA_ARGS__>(#function)
constexpr std::array kCommandTable = {
    LMPROF_COMMAND(clEnqueueNDRangeKernel, Range),
    LMPROF_COMMAND(clEnqueueTask, Task),
    LMPROF_COMMAND(clEnqueueReadBuffer, Bytes<copy_to_host, 4>, 2),
    LMPROF_COMMAND(clEnqueueWriteBuffer, Bytes<copy_to_device, 4>, 2),
    LMPROF_COMMAND(clEnqueueCopyBuffer, Bytes<copy_on_device, 5>),
    LMPROF_COMMAND(clEnqueueFillBuffer, Bytes<fill, 5>),
    LMPROF_COMMAND(clEnqueueMapBuffer, Bytes<map_name, 5>, 2),
    LMPROF_COMMAND(clEnqueueReadBufferRect, Box<copy_to_host, 5>, 2),
    LMPROF_COMMAND(clEnqueueWriteBufferRect, Box<copy_to_device, 5>, 2),
    LMPROF_COMMAND(clEnqueueCopyBufferRect, Box<copy_on_device, 5>),
    LMPROF_COMMAND(clEnqueueReadImage, Box<copy_to_host, 4, 1>, 2),
    LMPROF_COMMAND(clEnqueueWriteImage, Box<copy_to_device, 4, 1>, 2),
    LMPROF_COMMAND(clEnqueueCopyImage, Box<copy_on_device, 5, 1>),
    LMPROF_COMMAND(clEnqueueCopyImageToBuffer, Box<copy_on_device, 4, 1>),
    LMPROF_COMMAND(clEnqueueCopyBufferToImage, Box<copy_on_device, 5, 2>),
    LMPROF_COMMAND(clEnqueueFillImage, Box<fill, 4, 1>),
    LMPROF_COMMAND(clEnqueueMapImage, Box<map_name, 5, 1>, 2),
    LMPROF_COMMAND(clEnqueueUnmapMemObject, Unmap),
    LMPROF_COMMAND(clEnqueueSVMMemcpy, Bytes<svm_copy_name, 4>, 1),
    LMPROF_COMMAND(clEnqueueSVMMemFill, Bytes<fill, 4>),
    LMPROF_COMMAND(clEnqueueSVMMap, Bytes<map_name, 4>, 1),
    LMPROF_COMMAND(clEnqueueSVMUnmap, Unmap),
};
#undef LMPROF_COMMAND

}  // namespace
}  // namespace opencl

constinit const HookTable kOpenClCommandHooks = opencl::kCommandTable;

}  // namespace lmprof::probe::gpu
