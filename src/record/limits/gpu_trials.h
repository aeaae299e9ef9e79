// Has lmprof-gpu-limits measure how fast a GPU reads its memory.
#pragma once

#include <filesystem>
#include <string>

#include "record/limits/limit_trials.h"

namespace lmprof::record {

struct UsedGpu {
  std::string api;  // "OpenCL" or "Vulkan"
  std::string name;

  bool operator<(const UsedGpu& other) const {
    return api != other.api ? api < other.api : name < other.name;
  }
};

// The keys lack the prefix "limits.gpu.<name>.". Empty if the program is missing, fails or hangs.
LimitFigures measure_gpu(const std::filesystem::path& libraries, const UsedGpu& gpu);

}  // namespace lmprof::record
