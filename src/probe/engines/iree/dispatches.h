// Times IREE's dispatches on the CPU. The runtime runs a dispatch as many workgroups on several
// threads. Each dispatch becomes one kernel, from the start of its first workgroup to the end of
// its last.
#pragma once

#include <cstdint>

#include "probe/engines/iree/calls.h"
#include "probe/engines/iree/executable_library.h"

namespace lmprof::probe::iree {

struct Kernel {
  WorkgroupFunction real;
  std::uint64_t identity;  // 0 if there was no room to describe it
  Users users;
};

std::uint64_t describe_kernel(const char* name);

// Runs and times one workgroup. A thunk (see thunks.h) calls it in place of the kernel's own
// function.
int run_workgroup(const void* environment, const DispatchState* dispatch, const void* workgroup,
                  Kernel* kernel);

}  // namespace lmprof::probe::iree
