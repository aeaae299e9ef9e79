// Times the calls in which the host waits: for a queue, for events, or for a program's build.
#include "probe/gpu/hooks.h"
#include "probe/gpu/opencl/timed_queue.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::gpu {
namespace opencl {
namespace {

constinit StaticName program_build{"OpenCL program build"};
constinit StaticName finish_name{"clFinish"};
constinit StaticName wait_name{"clWaitForEvents"};

// A library that forwards to another would have its waits and builds counted twice.
thread_local constinit bool is_in_timed_call = false;

template <class Call, class Write>
auto timed_once(Call call, Write write) {
  if (is_in_timed_call || OwnCall::is_active() || level() != Level::kKernel) return call();
  is_in_timed_call = true;
  const Ticks begin = now();
  const auto result = call();
  is_in_timed_call = false;
  write(begin, result);
  return result;
}

cl_int on_finish(decltype(&clFinish) real, cl_command_queue handle) {
  return timed_once([&] { return real(handle); },
                    [&](Ticks begin, cl_int) {
                      write_wait(finish_name.id(), begin, now());
                      if (TimedQueue* queue = TimedQueue::find(handle))
                        queue->collect(Collect::kAll);
                    });
}

cl_int on_wait(decltype(&clWaitForEvents) real, cl_uint count, const cl_event* events) {
  return timed_once(
      [&] { return real(count, events); },
      [](Ticks begin, cl_int error) {
        write_wait(wait_name.id(), begin, now());
        TimedQueue::collect_all(error == CL_SUCCESS ? Collect::kFinished : Collect::kAll);
      });
}

template <class Function>
struct Build;

template <class Result, class... Args>
struct Build<Result(Args...)> {
  static Result run(Result (*real)(Args...), Args... args) {
    return timed_once([&] { return real(args...); },
                      [](Ticks begin, Result) { write_build(program_build.id(), begin); });
  }
};

constexpr std::array kWaitTable = {
    hook<on_finish>("clFinish", Level::kKernel),
    hook<on_wait>("clWaitForEvents", Level::kKernel),
    hook<&Build<decltype(clBuildProgram)>::run>("clBuildProgram", Level::kKernel),
    hook<&Build<decltype(clCompileProgram)>::run>("clCompileProgram", Level::kKernel),
    hook<&Build<decltype(clLinkProgram)>::run>("clLinkProgram", Level::kKernel),
};

}  // namespace
}  // namespace opencl

constinit const HookTable kOpenClWaitHooks = opencl::kWaitTable;

}  // namespace lmprof::probe::gpu
