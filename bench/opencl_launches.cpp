// Under `lmprof record`: see launch_rounds.h. Usage: opencl_launches ROUNDS
#include <dlfcn.h>

#include "fixtures/gpu/opencl_setup.h"
#include "launch_rounds.h"
#include "probe/hooks/module.h"

int main(int argc, char** argv) {
  using namespace lmprof::bench;
  void* library = dlopen("libOpenCL.so.1", RTLD_NOW);
  if (library == nullptr || argc < 2) return 2;
  toy::OpenCl hooked;
  toy::OpenCl bare;
  hooked.load([&](const char* name) { return dlsym(library, name); });
  bare.load(lmprof::probe::find_anywhere);
  hooked.start();
  const std::array queues = {
      bare.clCreateCommandQueue(hooked.context, hooked.device, 0, nullptr),
      bare.clCreateCommandQueue(hooked.context, hooked.device, CL_QUEUE_PROFILING_ENABLE, nullptr),
      hooked.clCreateCommandQueue(hooked.context, hooked.device, 0, nullptr)};

  print_rounds(std::stoi(argv[1]), [&](Timing timing) {
    const toy::OpenCl& cl = timing == kLmprof ? hooked : bare;
    // Held back until all are queued, so that the driver's threads don't fight this one for locks.
    cl_event gate = cl.clCreateUserEvent(hooked.context, nullptr);
    std::array<cl_event, kLaunchesARound> events{};
    const std::size_t one = 1;
    for (cl_event& event : events) {
      const bool is_first = &event == events.data();
      toy::check(cl.clEnqueueNDRangeKernel(queues[timing], hooked.count, 1, nullptr, &one, &one,
                                           is_first ? 1 : 0, is_first ? &gate : nullptr,
                                           timing == kOwn ? &event : nullptr));
    }
    cl.clSetUserEventStatus(gate, CL_COMPLETE);
    toy::check(cl.clFinish(queues[timing]));
    cl.clReleaseEvent(gate);
    if (timing != kOwn) return;
    for (cl_event event : events) {
      cl_ulong time = 0;
      for (cl_profiling_info which = CL_PROFILING_COMMAND_QUEUED; which <= CL_PROFILING_COMMAND_END;
           ++which) {
        toy::check(cl.clGetEventProfilingInfo(event, which, sizeof(time), &time, nullptr));
      }
      cl.clReleaseEvent(event);
    }
  });
}
