// Parses the lines of /proc/PID/maps, as proc(5) gives them.
#include "record/common/process_maps.h"

#include <cinttypes>
#include <cstdio>
#include <fstream>

#include "record/common/process_tree.h"

namespace lmprof::record {

std::vector<ProcessMapping> mappings_of(pid_t pid) {
  std::vector<ProcessMapping> mappings;
  std::ifstream maps(folder_of_process(pid) / "maps");
  for (std::string line; std::getline(maps, line);) {
    ProcessMapping& mapping = mappings.emplace_back();
    char executes = '-';
    int path_start = 0;
    std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*2c%c%*c %" SCNx64 " %*s %" SCNu64 " %n",
                &mapping.begin, &mapping.end, &executes, &mapping.offset, &mapping.inode,
                &path_start);
    mapping.is_code = executes == 'x';
    mapping.path = line.substr(path_start);
  }
  return mappings;
}

}  // namespace lmprof::record
