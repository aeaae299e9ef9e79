// Generates a few instructions for each of IREE's kernels, which take the place of its function. A
// workgroup's arguments don't say which kernel it belongs to, so the thunk adds that as an argument
// and jumps to run_workgroup.
#pragma once

#include <cstddef>

#include "probe/engines/iree/dispatches.h"

namespace lmprof::probe::iree {

// The thunks of one executable, in a mapping that they share with their kernels.
class Thunks {
 public:
  // Null if the system refuses the memory, or to run code from it.
  static Thunks* create(std::size_t count);
  void destroy();

  Kernel& kernel(std::size_t place);
  WorkgroupFunction function(std::size_t place) const;

 private:
  Thunks(std::byte* code, std::size_t bytes) : code_(code), bytes_(bytes) {}

  std::byte* code_;
  std::size_t bytes_;
};

}  // namespace lmprof::probe::iree
