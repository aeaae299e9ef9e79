// Asks this machine's kernel about a process, or looks it up in the list that a device has sent.
#include "live/processes.h"

#include <cerrno>
#include <csignal>
#include <fstream>
#include <iterator>

namespace lmprof::live {

void Processes::update() {
  std::ifstream file(list_);
  if (!(file >> list_number_)) return;
  listed_ = {std::istream_iterator<std::int32_t>(file), std::istream_iterator<std::int32_t>()};
  for (const std::int32_t pid : listed_) missed_since_.erase(pid);
}

bool Processes::is_alive(std::int32_t pid) {
  if (pid <= 0) return true;
  if (!are_on_device()) return kill(pid, 0) == 0 || errno != ESRCH;
  if (listed_.contains(pid)) return true;
  // A new process's events may arrive before a list that has it, and the next list may have been on
  // its way by then.
  return list_number_ < missed_since_.try_emplace(pid, list_number_).first->second + 2;
}

}  // namespace lmprof::live
