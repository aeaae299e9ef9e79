// Makes a kernel of each dispatch, from the start of its first workgroup to the end of its last.
#pragma once

#include <cstdint>

#include "probe/engines/iree/calls.h"
#include "probe/engines/iree/executable_library.h"

namespace lmprof::probe::iree {

struct Kernel {
  WorkgroupFunction real;
  std::uint64_t identity;  // none if there was no room to describe it
  Users users;
};

std::uint64_t describe_kernel(const char* name);

// Takes the place of a WorkgroupFunction.
int run_workgroup(const void* environment, const DispatchState* dispatch, const void* workgroup,
                  Kernel* kernel);

}  // namespace lmprof::probe::iree
