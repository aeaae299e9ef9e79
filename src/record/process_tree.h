// Other processes, as /proc shows them. There are none where it shows another PID namespace.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

namespace lmprof::record {

std::filesystem::path folder_of_process(pid_t pid);
std::vector<pid_t> all_processes();

// `root` and its descendants, each parent before its children.
std::vector<pid_t> family_of(pid_t root);

}  // namespace lmprof::record
