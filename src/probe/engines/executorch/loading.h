// What the probe learns while ExecuTorch loads a program.
#pragma once

#include <cstdint>

#include "probe/runtime/names.h"

namespace lmprof::probe::executorch {

struct ProgramFile {
  NameId name;  // 0 if the program was not loaded from a file, or not while it was watched
  std::int64_t bytes;
};

ProgramFile file_of(const void* program);

}  // namespace lmprof::probe::executorch
