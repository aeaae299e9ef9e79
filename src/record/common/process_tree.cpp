// Finds a process's descendants from the PPid line of every process in /proc.
#include "record/common/process_tree.h"

#include <cstdlib>
#include <ctime>
#include <map>

#include "abi/clock.h"
#include "sensors/files.h"

namespace lmprof::record {
namespace {

std::vector<pid_t> ids_in(const sensors::Path& parent) {
  std::vector<pid_t> ids;
  if (!sensors::proc_shows_own_namespace()) return ids;
  for (const sensors::Path& folder : sensors::entries(parent)) {
    if (const pid_t id = std::atoi(folder.filename().c_str()); id > 0) ids.push_back(id);
  }
  return ids;
}

}  // namespace

std::filesystem::path folder_of_process(pid_t pid) { return "/proc/" + std::to_string(pid); }

std::vector<pid_t> all_processes() { return ids_in("/proc"); }
std::vector<pid_t> threads_of(pid_t pid) { return ids_in(folder_of_process(pid) / "task"); }

std::optional<std::int64_t> status_of(pid_t pid, std::string_view key) {
  const auto number =
      sensors::field_of(sensors::text_or_empty(folder_of_process(pid) / "status"), key);
  return number ? std::optional(static_cast<std::int64_t>(*number)) : std::nullopt;
}

std::optional<std::uint64_t> cpu_time_of(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
    return std::nullopt;
  return abi::to_ns(time);
}

std::vector<pid_t> family_of(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t pid : all_processes()) {
    if (const auto parent = status_of(pid, "PPid:"))
      children.emplace(static_cast<pid_t>(*parent), pid);
  }
  std::vector<pid_t> family = {root};
  for (std::size_t next = 0; next < family.size(); ++next) {
    while (const auto child = children.extract(family[next])) family.push_back(child.mapped());
  }
  return family;
}

}  // namespace lmprof::record
