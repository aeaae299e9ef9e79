// A workgroup's arguments don't say which kernel it is of, so each kernel gets a few instructions
// of its own, which add that and jump to run_workgroup.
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
