// Finds the CPU executables that IREE loads with an ELF loader of its own, and wraps their kernels.
#pragma once

namespace lmprof::probe::iree {

// Hooks IREE's loader in each loaded module whose path contains `file_name`.
void observe_executables(const char* file_name);

}  // namespace lmprof::probe::iree
