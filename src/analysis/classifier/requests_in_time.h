// What the times of phases say about requests: where an engine was idle or stood still, and when
// the work for a request began.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <unordered_map>

#include "analysis/intervals.h"
#include "trace/reader.h"

namespace lmprof::analysis {

class RequestsInTime {
 public:
  explicit RequestsInTime(const trace::Reader& reader) : reader_(&reader) {}

  void add(const trace::Pause& pause);
  // What happened between a process's last batch and this one.
  struct Gap {
    bool was_idle = false;
    bool brought_request = false;  // else it may be the host's work between two chunks of a prompt
  };
  // Call it before the phase is classified.
  Gap begin(const trace::PhaseBegin& begin);
  // Notes that an encoder or a drafter works on a request whose first batch is still to come.
  void lead_with(const trace::PhaseBegin& begin);
  // Call it after a phase with a request's own tokens is classified. Sets `lead_ns` and
  // `follows_pause`.
  void place(trace::PhaseBegin& begin);
  // Sets `was_stopped`.
  void end(trace::PhaseEnd& end);

  bool is_evaluating() const { return evaluations_open_ > 0; }

 private:
  struct Process {
    std::optional<double> busy_until_ns;
    double ns_a_token = 0;        // in its last batch
    bool has_tokenized = false;   // since that batch
    std::deque<Interval> pauses;  // the last few
  };
  struct OpenPhase {
    double begin_ns;
    bool evaluates;
  };

  Process& process_of(trace::TrackId track) {
    return processes_[reader_->definitions()[track].pid];
  }
  static bool was_stopped(const Process& process, Interval time);

  const trace::Reader* reader_;
  std::map<std::int32_t, Process> processes_;
  std::unordered_map<trace::PhaseId, OpenPhase> open_;
  std::size_t evaluations_open_ = 0;
  std::map<trace::TrackId, double> leads_ns_;
  std::map<std::uint32_t, double> last_phase_ns_;  // by request
};

}  // namespace lmprof::analysis
