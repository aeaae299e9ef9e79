// Finds a process's descendants from the PPid line of every process in /proc.
#include "record/common/process_tree.h"

#include <cstdlib>
#include <map>

#include "sensors/files.h"

namespace lmprof::record {

std::filesystem::path folder_of_process(pid_t pid) { return "/proc/" + std::to_string(pid); }

std::vector<pid_t> all_processes() {
  std::vector<pid_t> pids;
  if (!sensors::proc_shows_own_namespace()) return pids;
  for (const sensors::Path& folder : sensors::entries("/proc")) {
    if (const pid_t pid = std::atoi(folder.filename().c_str()); pid > 0) pids.push_back(pid);
  }
  return pids;
}

std::vector<pid_t> family_of(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t pid : all_processes()) {
    const std::string status = sensors::text_or_empty(folder_of_process(pid) / "status");
    if (const auto parent = sensors::field_of(status, "PPid:"))
      children.emplace(static_cast<pid_t>(*parent), pid);
  }
  std::vector<pid_t> family = {root};
  for (std::size_t next = 0; next < family.size(); ++next) {
    while (const auto child = children.extract(family[next])) family.push_back(child.mapped());
  }
  return family;
}

}  // namespace lmprof::record
