// Lists processes and their descendants, from /proc. If /proc belongs to another PID namespace than
// the recorder's, its ids would mean other processes, and none are listed.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace lmprof::record {

std::filesystem::path folder_of_process(pid_t pid);
std::vector<pid_t> all_processes();
std::vector<pid_t> threads_of(pid_t pid);
// A number in the process's "status" file, after a key such as "PPid:". No value once it is gone.
std::optional<std::int64_t> status_of(pid_t pid, std::string_view key);
// The process's CPU time in nanoseconds. No value once it is gone.
std::optional<std::uint64_t> cpu_time_of(pid_t pid);

// `root` and its descendants, each parent before its children.
std::vector<pid_t> family_of(pid_t root);

}  // namespace lmprof::record
