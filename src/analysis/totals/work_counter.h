// Counts kernels, transfers and spans under their phases, and settles each phase's time.
//
// A phase lasts until the device has done the work that it queued. The thread's next phase begins
// no earlier, so a wait is billed to the phase that queued the work and not to the call that waits.
#pragma once

#include <deque>
#include <unordered_map>

#include "analysis/phases/launch_log.h"
#include "analysis/totals/device_totals.h"
#include "analysis/totals/phase_totals.h"

namespace lmprof::analysis {

template <class Event>
concept WorkEvent =
    std::same_as<Event, trace::GraphRun> || std::same_as<Event, trace::KernelSpan> ||
    std::same_as<Event, trace::Transfer> || std::same_as<Event, trace::Span> ||
    std::same_as<Event, trace::MissingTimes>;

struct WorkTotals {
  KernelTotals kernels;
  DeviceTotals devices;
  std::map<Stratum, NamedTotals> seen_steps;
  std::map<Stratum, NamedTotals> seen_unobserved;
  Insides insides;  // those two, once they are scaled
  std::map<std::pair<std::string, std::string>, MarkerTotal> markers;  // by name and domain
  NamedTotals builds;
  NamedTotals device_waits;
  std::map<std::string, std::uint64_t> missing_times;  // operations, by reason
  bool saw_work = false;

  // Call it once, at the end.
  KernelTotals::Sums scale_up(std::span<const Phase* const> phases,
                              const trace::Definitions& defined);
};

class WorkCounter {
 public:
  WorkCounter(const trace::Reader& reader, const Filter& filter, PhaseLog& log);

  void begin_phase(trace::PhaseId id) { recent_.try_emplace(id); }
  void end_phase(trace::PhaseId id);
  void add(const trace::Launch& launch);
  // `event` is a WorkEvent.
  void add(trace::PhaseId id, trace::Event event);
  // `why_unanswered` is the reason to give for launches whose work never reported back.
  void finish(const std::string& why_unanswered);

  WorkTotals& totals() { return totals_; }
  const WorkTotals& totals() const { return totals_; }

 private:
  // What is kept for a phase until no more of its events are expected.
  struct Recent {
    Activity activity;
    std::vector<trace::Event> held;  // until the phase's end says which name they count under
    std::string why_missing;
  };

  void count(const trace::Event& event, Phase* phase);
  void count(const trace::GraphRun& run, Phase* phase);
  void count(const trace::KernelSpan& span, Phase* phase);
  void count(const trace::Transfer& transfer, Phase* phase);
  void count(const trace::Span& span, Phase* phase);
  void count(const trace::MissingTimes& missing, Phase* phase);
  void count_missing(const Launched& launched, const std::string& reason);

  template <class Timed>
  std::optional<DeviceWork> count_device_work(const Timed& event, Phase* phase, bool is_copy);
  std::optional<Stratum> stratum_for(const Phase* phase, double begin_ns, bool with_shares) const;
  std::optional<Bucket> selected_bucket(const Phase* phase, double begin_ns,
                                        bool with_shares) const;
  void note_activity(trace::PhaseId id, Phase* phase, Interval interval, auto add_to);
  void count_held(trace::PhaseId id);
  void settle(trace::PhaseId id);

  const trace::Reader* reader_;
  const Filter* filter_;
  PhaseLog* log_;
  WorkTotals totals_;
  LaunchLog launches_;
  std::unordered_map<trace::PhaseId, Recent> recent_;
  std::deque<trace::PhaseId> ended_;
  std::size_t intervals_kept_ = 0;
  std::map<trace::TrackId, double> device_busy_until_;  // with the work of that thread's phases
};

}  // namespace lmprof::analysis
