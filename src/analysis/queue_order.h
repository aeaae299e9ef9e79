// Keeps the work of a device's queue in its order on the host's clock.
#pragma once

#include <map>

#include "analysis/event_times.h"

namespace lmprof::analysis {

// A surer snapshot of a device's clock can place work before what ran ahead of it and was placed
// with a rougher one. Such work is moved behind that, whole, until an idle gap takes up the shift.
class QueueOrder {
 public:
  // Call it once for each event. Work on a thread is left where it is.
  template <class Timed>
  Interval place(const trace::Reader& reader, const Timed& event) {
    Interval time = interval_of(reader, event);
    if (!reader.is_queue(event.track)) return time;
    const double error_ns = reader.place_device_time(event.track, event.begin).error_ns;
    End& last = ends_[event.track];
    // More than the errors explain means that a clock was set.
    const double early_ns = last.ns - time.begin;
    const bool moves =
        event.begin >= last.ticks && early_ns > 0 && early_ns <= last.error_ns + error_ns;
    if (moves) time = {last.ns, last.ns + static_cast<double>(event.duration)};
    if (event.begin + event.duration >= last.ticks)
      last = {event.begin + event.duration, time.end, moves ? last.error_ns : error_ns};
    return time;
  }

 private:
  struct End {
    trace::Ticks ticks = 0;
    double ns = -kNever;
    double error_ns = 0;
  };
  std::map<trace::TrackId, End> ends_;
};

}  // namespace lmprof::analysis
