// Finds the CPU executables that IREE loads with an ELF loader of its own, and wraps their kernels.
#pragma once

namespace lmprof::probe::iree {

// For each loaded module that has `file_name` in its path, and holds IREE's runtime.
void observe_executables(const char* file_name);

}  // namespace lmprof::probe::iree
