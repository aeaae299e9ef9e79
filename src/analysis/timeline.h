// A trace as named slices on tracks, for exporters. It streams: nothing is kept for a kernel.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/phases/phase_log.h"
#include "trace/reader.h"

namespace lmprof::analysis {

struct TimelineTrack {
  std::uint64_t id = 0;  // from 1
  std::int32_t pid = 0;
  std::string process_name;
  std::optional<std::int64_t> tid;  // only for a thread's own track
  std::string name;
  bool is_counter = false;
  // The parts of a counter's name.
  std::string subject;
  std::string quantity;
  std::string unit;
};

struct Slice {
  std::uint64_t track = 0;
  std::string_view category;
  std::string_view name;
  std::int64_t begin_ns = 0;
  std::int64_t end_ns = 0;
  std::vector<std::pair<std::string_view, Value>> arguments;
  // An arrow leads from the slice that starts a flow to those that end it. 0 for none.
  std::uint64_t starts_flow = 0;
  std::uint64_t ends_flow = 0;
  std::uint64_t phase = 0;  // the one that it is, or belongs to; from 1
  // Of a kernel's slice.
  std::uint64_t kernel = 0;  // equal for runs of one kernel with the same shapes
  std::string_view device;
  bool is_workers_share = false;  // of a run whose wall time another thread's slice gives

  Value argument(std::string_view wanted, const Value& otherwise = {}) const {
    for (const auto& [key, value] : arguments) {
      if (key == wanted) return value;
    }
    return otherwise;
  }
};

// A track is announced before its first use, and again if its name changes. Slices on one track
// nest, and come in no set order.
class TimelineSink {
 public:
  virtual ~TimelineSink() = default;
  virtual bool wants_kernels() const { return true; }
  virtual void track(const TimelineTrack& track) = 0;
  virtual void slice(const Slice& slice) = 0;
  virtual void counter(const TimelineTrack& track, std::int64_t time_ns, double value) = 0;
  // All that is known of a phase, beside its slice.
  virtual void phase(std::uint64_t /*number*/, const std::string& /*label*/, const Phase&) {}
  // Comes after the last slice.
  virtual void summary(const Summary&) {}
  virtual void finish(const RecordingFacts& recording) = 0;
};

RecordingFacts play_timeline(trace::Reader& reader, TimelineSink& sink);

}  // namespace lmprof::analysis
