// Decides which parts of a trace stay, for `record --keep`.
//
// The trace is cut into slices of a few seconds. Recent ones stay whole. An older one is "thinned"
// to its outline, unless it was saved. If the older ones still take too much room, the oldest saved
// ones are thinned too, and in the end the oldest slices go altogether.
#pragma once

#include <deque>
#include <vector>

#include "record/flight/flight_plan.h"
#include "trace/chunk.h"
#include "trace/events.h"

namespace lmprof::record {

struct TraceSlice {
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  trace::Extent whole;
  // Chunks within `whole`. None once it is thinned, or if it can't be.
  std::vector<trace::Extent> outline;
  bool is_thinned = false;
  bool is_saved = false;
  // The lowest and the highest id of the phases that began in it.
  trace::PhaseId first_phase = std::numeric_limits<trace::PhaseId>::max();
  trace::PhaseId last_phase = 0;

  std::uint64_t thinned_bytes() const;
};

enum class Fate : std::uint8_t { kStays, kIsThinned, kGoes };

class Retention {
 public:
  explicit Retention(KeepLimit limit) : limit_(limit) {}

  bool is_complete(std::uint64_t slice_ns, std::uint64_t slice_bytes) const;
  // The fate of each slice, or nothing if the file is not worth rewriting yet.
  std::vector<Fate> decide(const std::deque<TraceSlice>& slices, std::uint64_t file_bytes);
  // Thinned slices may be joined up to this size, which keeps their list short.
  std::uint64_t largest_slice_bytes() const { return room_for_older() / 128; }

 private:
  std::uint64_t room_for_older() const;
  std::size_t first_recent(const std::deque<TraceSlice>& slices) const;

  KeepLimit limit_;
  std::uint64_t most_recent_bytes_ = 0;  // the most that the recent slices ever took
};

}  // namespace lmprof::record
