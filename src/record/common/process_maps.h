// Reads a process's mappings from /proc/PID/maps.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lmprof::record {

struct ProcessMapping {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;
  bool is_code = false;
  std::string path;  // or a name such as "[stack]"

  bool holds(std::uint64_t address) const { return address >= begin && address < end; }
  std::string_view file_name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
};

// In the order of their addresses. Empty if the process is gone, or may not be read.
std::vector<ProcessMapping> mappings_of(pid_t pid);

}  // namespace lmprof::record
