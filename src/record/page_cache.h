// Decides whether a command finds its files in memory, without root.
#pragma once

#include <string>
#include <vector>

namespace lmprof::record {

// Both act on the files that the command's arguments name, and on the other parts of a split model.
void read_into_memory(const std::vector<std::string>& command);
// Gives those that mostly stayed: files on a tmpfs, or that another process has mapped.
std::vector<std::string> evict_from_memory(const std::vector<std::string>& command);

}  // namespace lmprof::record
