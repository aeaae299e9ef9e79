// Finds the timed steps in which a short op stalled, as when its thread lost its core for a moment.
// At --level auto one timed step may stand for hundreds, and such an op would then seem to be among
// the longest.
#pragma once

#include <array>
#include <map>
#include <span>
#include <tuple>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

class OpStalls {
 public:
  explicit OpStalls(const trace::Reader& reader) : reader_(&reader) {}

  // Takes each phase as it ends, with its events. True if a kind of op took far longer than in
  // either of the last two timed steps of that size.
  bool has_stall(const Phase& step, std::span<const trace::Event> events);

 private:
  using MsByOp = std::map<trace::StringId, double>;
  struct TimedStep {
    MsByOp ops;
    double depth = 0;
  };

  static bool is_far_longer(const TimedStep& step, const TimedStep& before, double step_ms);
  MsByOp add_up(std::span<const trace::Event> events) const;

  const trace::Reader* reader_;
  std::map<std::tuple<trace::ContextId, trace::StringId, std::uint32_t>, std::array<TimedStep, 2>>
      last_of_size_;
};

}  // namespace lmprof::analysis
