// Translates the process and thread ids that a process has inside a container into those that it
// has in the recorder's PID namespace. It goes by the NSpid lines of /proc.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "record/session/session_memory.h"

namespace lmprof::record {

class PidNamespaces {
 public:
  // The ring that a process has mapped. It tells apart processes that have the same id in different
  // containers.
  struct MappedRing {
    std::uint64_t inode;
    std::uint64_t offset;
  };

  // A process or thread that ends before it is found gets a made-up id, above any that the kernel
  // gives out.
  ThreadIds translate(abi::Id process, ThreadIds own, const MappedRing& ring);
  // False for a made-up id whose process may still be alive, because /proc hides it or its
  // mappings.
  bool can_tell_end_of(int pid) const;

 private:
  struct Process {
    int own_pid;
    int pid;
    std::map<int, int> tids;  // each thread's id in the recorder's namespace, by its own id
  };

  static int find_thread(Process& process, int own_tid);

  std::map<abi::Id, Process> processes_;
  std::set<int> maybe_alive_;  // the made-up ids whose process may still run
};

}  // namespace lmprof::record
