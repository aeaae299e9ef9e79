// Plays a trace as named slices on tracks, for the exporters and the page's timeline. Each slice is
// passed on as it is read, so memory does not grow with the number of kernel runs.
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
  // What a counter's name is made of.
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
  std::uint64_t phase = 0;  // the number of its phase, from 1; 0 for none
  trace::TrackId source{};  // the thread or queue that did the work; `track` may lie beside it
  // Only for a kernel's slice.
  std::uint64_t kernel = 0;  // equal for runs of one kernel with the same shapes
  std::string_view device;
  // A worker thread's part of a run. Another thread's slice has the run's wall time.
  bool is_workers_share = false;

  std::int64_t duration_ns() const { return end_ns - begin_ns; }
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
  // Whether to make slices for the kernels in the interval. Making those is most of the work.
  virtual bool wants_kernels(Interval) const { return true; }
  virtual void track(const TimelineTrack&) {}
  virtual void slice(const Slice& slice) = 0;
  // A phase's slice, with all else that is known about the phase.
  virtual void phase(const Slice& its_slice, const Phase&) { slice(its_slice); }
  virtual void counter(const TimelineTrack&, std::int64_t /*time_ns*/, double /*value*/) {}
  // Comes after the last slice. The summary has the stack samples.
  virtual void finish(const Summary&) {}
};

// Such as "OpenCL queue #1 of Mali-G78".
std::string queue_name(const trace::Track& queue, const trace::Definitions& defined);

RecordingFacts play_timeline(trace::Reader& reader, TimelineSink& sink);

}  // namespace lmprof::analysis
