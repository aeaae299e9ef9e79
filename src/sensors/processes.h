// Sensors for the command's processes and their threads: memory, page faults, reads and scheduling,
// from /proc.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "sensors/survey.h"

namespace lmprof::sensors {

// The processes to watch. It may grow while they are being read.
class ProcessList {
 public:
  void add(int pid) {
    const std::lock_guard lock(lock_);
    added_.insert(pid);
  }
  std::set<int> take_added() {
    const std::lock_guard lock(lock_);
    return std::exchange(added_, {});
  }
  // Those that were alive at the last reading.
  void set_alive(const std::set<int>& pids) {
    const std::lock_guard lock(lock_);
    alive_ = pids;
  }
  std::set<int> alive() {
    const std::lock_guard lock(lock_);
    return alive_;
  }

 private:
  std::mutex lock_;
  std::set<int> added_;
  std::set<int> alive_;
};

// Adds the sensors for the processes in `list`. It reads /proc under `root`.
void watch_processes(Survey& survey, const Path& root, const std::shared_ptr<ProcessList>& list);

// Adds the hardware counters, which count in the programs that this thread starts from now on.
void find_hardware_counters(Survey& survey);

}  // namespace lmprof::sensors
