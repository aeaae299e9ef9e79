// Reads a trace as it grows, and keeps a Status of it. The figures come from
// analysis::RunningAnalysis. This adds what only a watcher knows: how long
// the engine has been silent, and which processes are still alive.
#pragma once

#include "analysis/totals/recording_facts.h"
#include "live/growing_trace.h"
#include "live/processes.h"
#include "live/status.h"

namespace lmprof::live {

class Follower {
 public:
  // `device_processes` is as Processes takes it. Throws as trace::Reader does.
  explicit Follower(const std::filesystem::path& trace,
                    const std::filesystem::path& device_processes = {})
      : trace_(trace), processes_(device_processes) {}

  // Reads what has been written since the last call.
  const Status& catch_up(Clock::time_point now = Clock::now());

 private:
  void notice(const trace::Event& event, Clock::time_point now);
  std::optional<std::string> current_phase(Clock::time_point now);
  void update_ops();

  GrowingTrace trace_;
  Processes processes_;
  analysis::RunningAnalysis analysis_{trace_.reader()};
  analysis::SensorTotals sensors_{trace_.reader()};
  analysis::FactCollector losses_{trace_.reader()};

  Clock::time_point recording_began_at_;
  trace::StringId last_phase_name_{};
  Clock::time_point last_phase_read_at_;
  Status status_;
};

}  // namespace lmprof::live
