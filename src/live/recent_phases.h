// Keeps each phase until its time is settled, and then forgets it.
#pragma once

#include <unordered_map>

#include "analysis/phases/activity.h"
#include "analysis/phases/launch_log.h"
#include "analysis/phases/phase_log.h"
#include "live/op_times.h"

namespace lmprof::live {

class RecentPhases {
 public:
  explicit RecentPhases(const trace::Reader& reader) : reader_(&reader), ops_(reader) {}

  void add(const trace::PhaseBegin& begin);
  void add(const trace::PhaseEnd& end);
  void add(const trace::GraphRun& run);
  void add(const trace::KernelSpan& span);
  void add(const trace::Transfer& transfer);
  void add(const trace::Launch& launch);
  void add(const trace::Span& span);
  void add(const trace::MissingTimes& missing);

  // In the order of their ends. Once a GPU is in use, a phase first waits for its late events.
  std::deque<analysis::Phase> take_settled();

  // Nothing while the engine is idle.
  std::optional<std::string> current() const;
  const OpTimes& ops() const { return ops_; }

 private:
  struct Recent {
    analysis::PhaseLog log;  // of this one phase
    analysis::Activity activity;
    OpTimes::Times ops;
    Clock::time_point end_read_at;

    analysis::Phase& phase() { return log.phases().front(); }
    const analysis::Phase& phase() const { return log.phases().front(); }
  };

  Recent* find(trace::PhaseId id);
  OpTimes::Times& op_times_of(trace::PhaseId id);
  template <class Timed>
  bool add_device_work(const Timed& event);
  analysis::Phase settle(trace::PhaseId id);

  const trace::Reader* reader_;
  OpTimes ops_;
  std::shared_ptr<analysis::OpenEnclosures> enclosures_ =
      std::make_shared<analysis::OpenEnclosures>();
  analysis::LaunchLog launches_;
  bool uses_gpu_ = false;
  std::unordered_map<trace::PhaseId, Recent> recent_;
  std::deque<trace::PhaseId> ended_;
  std::map<trace::TrackId, trace::PhaseId> open_by_thread_;
  std::map<trace::TrackId, double> device_busy_until_;
  // The names of the last phases that were settled, for kernels that come later still.
  std::unordered_map<trace::PhaseId, std::string> labels_;
  std::deque<trace::PhaseId> labelled_;
  trace::StringId last_ended_{};
  Clock::time_point last_end_read_at_;
};

}  // namespace lmprof::live
