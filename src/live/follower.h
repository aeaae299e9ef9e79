// Reads a trace as it grows, and keeps a Status of it. The figures come from
// analysis::RunningAnalysis. This adds what only a watcher knows: how long
// the engine has been silent, and which processes are still alive.
#pragma once

#include "analysis/classifier/classifier.h"
#include "analysis/totals/recording_facts.h"
#include "live/processes.h"
#include "live/status.h"

namespace lmprof::live {

// How often to read the trace. The recorder appends to it every 600 ms.
inline constexpr std::chrono::milliseconds kFollowingPeriod{500};

class Follower {
 public:
  // `device_processes` is as Processes takes it. Throws as trace::Reader does.
  explicit Follower(const std::filesystem::path& trace,
                    const std::filesystem::path& device_processes = {})
      : reader_(trace), processes_(device_processes) {
    reader_.follow_replacements();
  }

  // Reads what has been written since the last call.
  const Status& catch_up(Clock::time_point now = Clock::now());

 private:
  void read_on(Clock::time_point now);
  void notice(const trace::Event& event, Clock::time_point now);
  bool has_gone_quiet(Clock::time_point now);
  std::optional<std::string> current_phase(Clock::time_point now);
  void update_ops();

  trace::Reader reader_;
  Processes processes_;
  analysis::Classifier classifier_{reader_};
  analysis::RunningAnalysis analysis_{reader_};
  analysis::SensorTotals sensors_{reader_};
  analysis::FactCollector losses_{reader_};

  Clock::time_point recording_began_at_;
  std::optional<analysis::Classifier::Awaited> awaited_;
  Clock::time_point awaited_since_;
  trace::StringId last_phase_name_{};
  Clock::time_point last_phase_read_at_;
  Status status_;
};

}  // namespace lmprof::live
