// Counts kernels, transfers and spans under their phases, and settles each phase's time.
//
// A phase lasts until the device has done the work that it queued. The thread's next phase begins
// no earlier, so a wait is billed to the phase that queued the work and not to the call that waits.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>

#include "analysis/phases/launch_log.h"
#include "analysis/queue_order.h"
#include "analysis/totals/step_stalls.h"
#include "analysis/totals/work_totals.h"

namespace lmprof::analysis {

template <class Event>
concept WorkEvent =
    std::same_as<Event, trace::GraphRun> || std::same_as<Event, trace::KernelSpan> ||
    std::same_as<Event, trace::Transfer> || std::same_as<Event, trace::Span> ||
    std::same_as<Event, trace::MissingTimes> || std::same_as<Event, trace::DroppedWork>;

class WorkCounter {
 public:
  // Chooses when a phase's kernels reach the totals. Totals that are read before the end of the
  // trace need kWhenSettled, so that they never hold the kernels of a phase without its time.
  enum class KernelsCount { kAtOnce, kWhenSettled };
  WorkCounter(const trace::Reader& reader, const Filter& filter, PhaseLog& log,
              KernelsCount kernels_count = KernelsCount::kAtOnce);

  // The phase that an event has begun or ended, if any.
  struct Change {
    const Phase* begun = nullptr;
    const Phase* ended = nullptr;
  };
  // Takes any event, and passes the begins and ends of phases on to the log.
  Change add(trace::Event event);
  // In place of `add`, for a log that has its phases from an earlier read, with `awaits_end` set.
  // Only its totals are then of use, and not the log.
  void add_again(trace::Event event);
  void finish(bool lost_events);

  WorkTotals& totals() { return totals_; }
  const WorkTotals& totals() const { return totals_; }

  // The rest is for a trace that is still being written.

  bool uses_device() const { return uses_device_; }
  // Settles a phase that has ended, and all that ended before it.
  void settle_through(const Phase& phase);
  // Returns the totals, and starts new ones.
  WorkTotals take_totals();
  // Frees what is kept for a phase that the log has forgotten.
  void forget(trace::PhaseId id);
  // The memory that the events of open phases take.
  std::size_t held_bytes() const { return held_bytes_; }
  // Frees that memory, by counting those events as if their phases will end well.
  void count_open_phases_as_finished();

 private:
  // What is kept for a phase until no more of its events are expected.
  struct Recent {
    Activity activity;
    std::vector<trace::Event> held;  // until the phase's end says which name they count under
    std::vector<std::function<void(std::uint8_t round)>> unfiled;  // while it awaits its verdict
    std::string why_missing;
    std::unique_ptr<KernelTotals> kernels;  // only with KernelsCount::kWhenSettled
  };

  void add_work(trace::PhaseId id, trace::Event event);
  void end_phase(trace::PhaseId id);
  void queue_to_settle(trace::PhaseId id);
  KernelTotals& kernels_of(trace::PhaseId id);

  void count(const trace::Event& event, Phase* phase);
  void count(const trace::GraphRun& run, Phase* phase);
  void count(const trace::KernelSpan& span, Phase* phase);
  void count(const trace::Transfer& transfer, Phase* phase);
  void count(const trace::Span& span, Phase* phase);
  void count(const trace::MissingTimes& missing, Phase* phase);
  void count(const trace::DroppedWork& dropped, Phase* phase);
  void count_missing(const Launched& launched, const std::string& reason);

  template <class Timed>
  std::optional<DeviceWork> count_device_work(const Timed& event, Phase* phase, bool is_copy);
  std::optional<Stratum> stratum_for(const Phase* phase, double begin_ns, bool with_shares) const;
  std::optional<Bucket> selected_bucket(const Phase* phase, double begin_ns,
                                        bool with_shares) const;
  void note_activity(trace::PhaseId id, Phase* phase, Interval interval, auto add_to);
  void file(const Phase* phase, std::optional<Stratum> stratum, const auto& add,
            const auto&... values);
  void judge(trace::PhaseId id);
  void count_held(trace::PhaseId id);
  void settle(trace::PhaseId id);
  void settle_oldest();

  const trace::Reader* reader_;
  const Filter* filter_;
  PhaseLog* log_;
  KernelsCount kernels_count_;
  WorkTotals totals_;
  StepStalls stalls_{reader_->definitions()};
  QueueOrder queue_order_;
  LaunchLog launches_;
  std::unordered_map<trace::PhaseId, Recent> recent_;
  std::deque<trace::PhaseId> ended_;
  std::size_t intervals_kept_ = 0;
  std::size_t held_bytes_ = 0;
  bool uses_device_ = false;
  bool lacks_its_start_ = false;  // the trace does
  // For each thread, when the device finishes the work of its settled phases.
  std::map<trace::TrackId, double> device_busy_until_;
};

}  // namespace lmprof::analysis
