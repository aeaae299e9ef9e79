// Tells a reader which runs of graphs it need not decode, when only the phases that begin in some
// time are wanted. Those are the runs of phases that lie wholly outside it, and beside no wanted
// one. It looks ahead for their ends within each chunk, so the reader never has to go back.
#pragma once

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "trace/clocks.h"

namespace lmprof::trace {

class TimeWindow {
 public:
  TimeWindow(double from_ns, double to_ns) : from_ns_(from_ns), to_ns_(to_ns), until_ns_(to_ns) {}

  void start_chunk(std::string_view records);
  // `clock` is that of the event's track.
  void add(const PhaseBegin& begin, ClockId clock, const Clocks& clocks);
  void add(const PhaseEnd& end, ClockId clock, const Clocks& clocks);

  bool leaves_out(PhaseId phase) const { return phase != 0 && phase == left_out_; }

 private:
  double from_ns_;
  double to_ns_;
  double until_ns_;  // the end of the window, or of the wanted phases that outlast it
  std::unordered_map<PhaseId, Ticks> ends_;  // in this chunk
  std::unordered_set<PhaseId> open_;         // of the wanted ones
  std::uint64_t timed_steps_ = 0;
  bool has_untouched_steps_ = false;
  PhaseId left_out_ = 0;  // the last evaluation, if it is
};

}  // namespace lmprof::trace
