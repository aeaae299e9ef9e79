// Finds a container's process in /proc, by its innermost id and the ring that it has mapped.
#include "record/session/pid_namespaces.h"

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <utility>

#include "record/common/process_tree.h"
#include "sensors/files.h"

namespace lmprof::record {
namespace {

constexpr int kFirstUnusedId = 1 << 22;  // the kernel's PID_MAX_LIMIT

int made_up_id(std::uint32_t number) {
  return kFirstUnusedId + static_cast<int>(number % (1 << 30));
}

// The id of a process or thread in its own namespace; 0 if it is gone.
int innermost_id(const sensors::Path& folder) {
  const std::string status = sensors::text_or_empty(folder / "status");
  const std::size_t line = status.find("\nNSpid:");
  if (line == std::string::npos)
    return static_cast<int>(sensors::field_of(status, "Pid:").value_or(0));
  return std::atoi(&status[status.find_last_of(" \t", status.find('\n', line + 1))]);
}

// Whether the process has that ring mapped. No value if the recorder may not read its mappings.
std::optional<bool> has_mapped(int pid, const PidNamespaces::MappedRing& ring) {
  std::ifstream maps(folder_of_process(pid) / "maps");
  if (!maps) return std::nullopt;
  for (std::string line; std::getline(maps, line);) {
    unsigned long long begin = 0, end = 0, offset = 0,
                       inode = 0;  // NOLINT(readability-isolate-declaration)
    // The kernel merges rings that are neighbours both in memory and in the file.
    if (std::sscanf(line.c_str(), "%llx-%llx %*s %llx %*s %llu", &begin, &end, &offset, &inode) ==
            4 &&
        inode == ring.inode && line.find(" rw-s ") != std::string::npos &&
        ring.offset - offset < end - begin) {
      return true;
    }
  }
  return false;
}

struct Search {
  int pid = 0;
  bool may_be_in_other_container =
      false;  // a container's process has that id, but unreadable mappings
};

// Searches all processes, since one that was started through a daemon, as by `docker exec`, is no
// descendant of the recorder.
Search find_process(int own_pid, const PidNamespaces::MappedRing& ring) {
  Search search;
  for (const int pid : all_processes()) {
    if (pid == getpid() || innermost_id(folder_of_process(pid)) != own_pid) continue;
    const std::optional<bool> is_writer = has_mapped(pid, ring);
    if (is_writer == true) return {pid};
    if (is_writer.has_value()) continue;
    if (std::ranges::count(family_of(getpid()), pid) > 0) search.pid = pid;
    search.may_be_in_other_container |= pid != own_pid;
  }
  return search;
}

}  // namespace

ThreadIds PidNamespaces::translate(abi::Id process, ThreadIds own, const MappedRing& ring) {
  const auto [entry, is_new] = processes_.try_emplace(process, Process{own.pid});
  Process& found = entry->second;
  if (is_new) {
    const Search search = find_process(own.pid, ring);
    found.pid = search.pid != 0 ? search.pid : made_up_id(process);
    if (search.pid == 0 && search.may_be_in_other_container) maybe_alive_.insert(found.pid);
  }
  const ThreadIds ids{found.pid,
                      own.tid == found.own_pid ? found.pid : find_thread(found, own.tid)};
  constexpr std::size_t kMaxProcesses = 4 * abi::kRingCount;
  if (processes_.size() > kMaxProcesses) {
    std::erase_if(processes_, [&](const auto& each) {
      return each.first != process && !sensors::is_present(folder_of_process(each.second.pid));
    });
  }
  return ids;
}

int PidNamespaces::find_thread(Process& process, int own_tid) {
  if (!process.tids.contains(own_tid)) {
    std::map<int, int> own_tids;
    for (const auto& [own, tid] : std::exchange(process.tids, {})) own_tids[tid] = own;
    for (const sensors::Path& folder : sensors::entries(folder_of_process(process.pid) / "task")) {
      const int tid = std::atoi(folder.filename().c_str());
      process.tids[own_tids.contains(tid) ? own_tids[tid] : innermost_id(folder)] = tid;
    }
  }
  const auto found = process.tids.find(own_tid);
  return found != process.tids.end() ? found->second : made_up_id(own_tid);
}

bool PidNamespaces::can_tell_end_of(int pid) const {
  return pid < kFirstUnusedId ||
         (!maybe_alive_.contains(pid) && sensors::proc_shows_own_namespace());
}

}  // namespace lmprof::record
