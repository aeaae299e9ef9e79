// A trace doesn't say when a process ends, but one that is followed live is this machine's.
#pragma once

#include <cerrno>
#include <csignal>

namespace lmprof::live {

inline bool is_alive(pid_t pid) { return pid <= 0 || kill(pid, 0) == 0 || errno != ESRCH; }

}  // namespace lmprof::live
