// The experiment that plants a delay in an OpenCL queue. A program's kernels may come as binaries,
// so the delay can't go inside them. It is a kernel of its own, launched among the program's.
//
// The host times the waits for a shorter and a longer launch. Their difference is free of what it
// costs to launch and to wake up, and owes nothing to the device's timestamps.
#include <algorithm>
#include <atomic>
#include <mutex>

#include "probe/runtime/bridge.h"
#include "probe/validation/experiment.h"
#include "probe/validation/opencl_calls.h"

namespace lmprof::probe::validation {
namespace {

// Far longer than a wake-up varies, and far shorter than a GPU's watchdog allows.
constexpr std::uint64_t kShorterNs = 10'000'000;
constexpr cl_uint kLongerBy = 3;
constexpr int kDelaysARun = 16;

// Each step needs the one before, so nothing can shorten the chain.
constexpr char kDelayBody[] = R"((__global uint* result, uint steps) {
  uint value = steps;
  for (uint done = 0; done < steps; ++done) value = (value ^ (value >> 13)) * 0x9e3779b1u;
  *result = value;
})";

using Enqueue = decltype(&clEnqueueNDRangeKernel);

// Its OpenCL objects last as long as the process.
class DelayKernel {
 public:
  DelayKernel(const Module& driver, Enqueue hooked, cl_command_queue queue)
      : driver_(driver), hooked_(hooked), queue_(queue) {
    check(LMPROF_DRIVER(clRetainCommandQueue)(queue));
    build();
    time(1);  // a first launch may compile it
    constexpr cl_uint kMostSteps = 1 << 29;
    while (steps_ < kMostSteps && time(steps_) < kShorterNs) steps_ *= 2;
  }

  cl_command_queue queue() const { return queue_; }

  // Each comes first in turn, so that neither always finds the device as the program left it.
  void plant(bool longer_first) {
    std::array<std::uint64_t, 2> launches{};
    std::array<std::uint64_t, 2> ns{};
    for (const bool is_longer : {longer_first, !longer_first}) {
      ns[is_longer ? 1 : 0] = time(is_longer ? kLongerBy * steps_ : steps_);
      launches[is_longer ? 1 : 0] = session().last_launch;
    }
    write_result(abi::experiments::kOpenClDelays, {0, launches[0], ns[0], launches[1], ns[1]});
  }

 private:
  void build() {
    cl_context context = nullptr;
    cl_device_id device = nullptr;
    const auto queue_info = LMPROF_DRIVER(clGetCommandQueueInfo);
    check(queue_info(queue_, CL_QUEUE_CONTEXT, sizeof(cl_context), static_cast<void*>(&context),
                     nullptr));
    check(queue_info(queue_, CL_QUEUE_DEVICE, sizeof(cl_device_id), static_cast<void*>(&device),
                     nullptr));
    const std::string& name = wanted_kernels().front().name;
    const std::string source = "__kernel void " + name + kDelayBody;
    const char* text = source.c_str();
    cl_int error = CL_SUCCESS;
    cl_program program =
        LMPROF_DRIVER(clCreateProgramWithSource)(context, 1, &text, nullptr, &error);
    if (error != CL_SUCCESS ||
        LMPROF_DRIVER(clBuildProgram)(program, 1, &device, "", nullptr, nullptr) != CL_SUCCESS)
      throw Refusal{"the driver compiles no source"};
    kernel_ = LMPROF_DRIVER(clCreateKernel)(program, name.c_str(), &error);
    check(error);
    cl_mem result =
        LMPROF_DRIVER(clCreateBuffer)(context, CL_MEM_WRITE_ONLY, sizeof(cl_uint), nullptr, &error);
    check(error);
    check(LMPROF_DRIVER(clSetKernelArg)(kernel_, 0, sizeof(cl_mem), static_cast<void*>(&result)));
  }

  std::uint64_t time(cl_uint steps) const {
    constexpr std::size_t kOneItem = 1;
    const auto finish = LMPROF_DRIVER(clFinish);
    check(LMPROF_DRIVER(clSetKernelArg)(kernel_, 1, sizeof(steps), &steps));
    check(finish(queue_));
    const std::uint64_t begin_ns = abi::monotonic_ns();
    check(hooked_(queue_, kernel_, 1, nullptr, &kOneItem, &kOneItem, 0, nullptr, nullptr));
    check(finish(queue_));
    return abi::monotonic_ns() - begin_ns;
  }

  Module driver_;
  Enqueue hooked_;
  cl_command_queue queue_;
  cl_kernel kernel_ = nullptr;
  cl_uint steps_ = 1 << 12;
};

std::atomic<bool> has_user_events = false;

void plant_after_launch(Enqueue hooked, cl_command_queue queue) {
  static DelayKernel* delay = nullptr;
  static int planted = 0;
  if (planted == kDelaysARun || wanted_kernels().front().is_refused) return;
  try {
    if (has_user_events) throw Refusal{kHasUserEvents};
    if (delay == nullptr) {
      const Module driver = module_containing(real_function(reinterpret_cast<void*>(hooked)));
      delay = new DelayKernel(driver, hooked, queue);
    }
    if (delay->queue() == queue) delay->plant(planted++ % 2 == 0);
  } catch (const Refusal& refusal) {
    refuse(0, refusal.reason);
  }
}

cl_int follow_launch(Enqueue hooked, cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                     const std::size_t* offset, const std::size_t* global, const std::size_t* local,
                     cl_uint wait_count, const cl_event* waits, cl_event* event) {
  // One OpenCL library may forward to another.
  static thread_local bool is_inside = false;
  if (is_inside)
    return hooked(queue, kernel, axes, offset, global, local, wait_count, waits, event);
  static auto* const kLock = new std::mutex;
  const std::lock_guard guard(*kLock);
  is_inside = true;
  const cl_int status =
      hooked(queue, kernel, axes, offset, global, local, wait_count, waits, event);
  if (status == CL_SUCCESS) plant_after_launch(hooked, queue);
  is_inside = false;
  return status;
}

cl_event note_user_event(decltype(&clCreateUserEvent) real, cl_context context, cl_int* error) {
  has_user_events = true;
  return real(context, error);
}

constexpr std::array kOpenClDelayTable = {outer_hook<follow_launch>("clEnqueueNDRangeKernel"),
                                          outer_hook<note_user_event>("clCreateUserEvent")};

}  // namespace

constinit const HookTable kOpenClDelayHooks = kOpenClDelayTable;

}  // namespace lmprof::probe::validation
