// A process in a container knows itself by ids that mean other processes out here. This finds the
// ones by which the recorder knows it, from the NSpid lines of /proc.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "record/session_memory.h"

namespace lmprof::record {

class PidNamespaces {
 public:
  // What tells apart processes that have the same id in different containers.
  struct MappedRing {
    std::uint64_t inode;
    std::uint64_t offset;
  };

  // A process or thread that is gone before it is found gets an id that none can have.
  ThreadIds translate(abi::Id process, ThreadIds own, const MappedRing& ring);
  // False for a process that could not be looked for, or into, and so may be alive.
  bool can_tell_end_of(int pid) const;

 private:
  struct Process {
    int own_pid;
    int pid;
    std::map<int, int> tids;  // by the thread's own
  };

  static int find_thread(Process& process, int own_tid);

  std::map<abi::Id, Process> processes_;
  std::set<int> maybe_alive_;  // made-up ids
};

}  // namespace lmprof::record
