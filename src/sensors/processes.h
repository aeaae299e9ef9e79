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

 private:
  std::mutex lock_;
  std::set<int> added_;
};

// Adds the sensor for the processes in `list`. It reads /proc under `root`.
void watch_processes(Survey& survey, const Path& root, const std::shared_ptr<ProcessList>& list);

// Adds the hardware counters, which count in the programs that this thread starts from now on.
void find_hardware_counters(Survey& survey);

}  // namespace lmprof::sensors
