// The source of events for pauses: times when a recorded process was stopped by a signal or a
// debugger, frozen with its cgroup, or asleep with the device. The clock runs on meanwhile, so
// without these events the time would count for whichever op was running.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "record/sources/source.h"
#include "trace/writer.h"

namespace lmprof::record {

class PauseWatch : public EventSource {
 public:
  PauseWatch(std::uint64_t origin_ns, trace::Writer& writer);

  // Writes the pauses that have ended.
  std::chrono::milliseconds write_round() override;
  void watch(int pid) override { processes_.try_emplace(pid); }
  void command_ended() override { write_round(); }

 private:
  struct Process {
    std::optional<std::uint64_t> cpu_ns;
    std::optional<trace::Pause> pause;  // the one that has not ended yet
  };

  // Begins, extends or writes the process's pause. False once the process is gone.
  bool look_at(int pid, Process& process, std::uint64_t now_ns, bool has_slept);

  std::uint64_t origin_ns_;
  trace::Writer* writer_;
  std::map<int, Process> processes_;
  std::uint64_t last_look_ns_ = 0;
  std::int64_t asleep_ns_;  // the total time that the device was suspended since it booted
};

}  // namespace lmprof::record
