// Lists processes and their descendants, from /proc. If /proc belongs to another PID namespace than
// the recorder's, its ids would mean other processes, and none are listed.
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
