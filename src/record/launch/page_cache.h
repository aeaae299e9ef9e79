// Prepares a warm or a cold start, by reading the command's files into the page cache or evicting
// them from it. Neither needs root.
#pragma once

#include <string>
#include <vector>

namespace lmprof::record {

// Both act on the files that the command's arguments name, and on the other parts of a split model.
void read_into_memory(const std::vector<std::string>& command);
// Gives the names of the files that mostly stayed in memory, as those on a tmpfs or mapped by
// another process do.
std::vector<std::string> evict_from_memory(const std::vector<std::string>& command);

}  // namespace lmprof::record
