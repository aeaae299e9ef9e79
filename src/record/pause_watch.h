// Notices that a recorded process stands still: stopped by a signal or a debugger, frozen with its
// cgroup, or asleep with the device. Its clock runs on meanwhile, inside whichever op it was in.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "trace/writer.h"

namespace lmprof::record {

class PauseWatch {
 public:
  PauseWatch(std::uint64_t origin_ns, trace::Writer& writer);

  void watch(int pid) { processes_.try_emplace(pid); }
  // Writes the pauses that have ended. Call it at least ten times a second.
  void look();

 private:
  struct Process {
    std::optional<std::uint64_t> cpu_ns;
    std::optional<trace::Pause> pause;  // that is going on
  };

  // False once it is gone.
  bool look_at(int pid, Process& process, std::uint64_t now_ns, bool has_slept);

  std::uint64_t origin_ns_;
  trace::Writer* writer_;
  std::map<int, Process> processes_;
  std::uint64_t last_look_ns_ = 0;
  std::int64_t asleep_ns_;  // since the device started
};

}  // namespace lmprof::record
