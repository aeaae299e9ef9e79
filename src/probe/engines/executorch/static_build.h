// Finds an ExecuTorch that is linked into the program, as its own examples and most apps have it.
#pragma once

namespace lmprof::probe::executorch {

// The name of the program's function at that address. Null unless it is such a program.
const char* function_in_program(const void* address);

}  // namespace lmprof::probe::executorch
