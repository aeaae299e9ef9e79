// Keeps a trace's stack samples by thread, and notes which op each one fell into. A sample comes
// before the ops of its time, so the ops need not be kept.
#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "analysis/intervals.h"
#include "trace/reader.h"

namespace lmprof::analysis {

class SampleLog {
 public:
  struct Sample {
    double ns = 0;
    float ms = 0;
    std::uint32_t frame = 0;
    trace::KernelId kernel{};
    bool may_be_waiting = false;  // much of this run of its op went to barriers
    bool is_unclaimed = false;    // see trace::SpanKind::kResultUnclaimed
  };
  struct Thread {
    trace::TrackId track{};       // the last, which has the newest name
    std::vector<Sample> samples;  // by time
    bool runs_ops = false;
  };
  using ThreadId = std::pair<std::int32_t, std::int64_t>;  // of the process and of the thread

  explicit SampleLog(const trace::Reader& reader) : reader_(&reader) {}

  void add(const trace::StackFrame& frame) { frames_[frame.number] = frame; }
  void add(const trace::StackSample& sample);
  void add(const trace::GraphRun& run);
  void add(const trace::KernelSpan& span);
  void add(const trace::Span& span);

  const std::map<std::uint32_t, trace::StackFrame>& frames() const { return frames_; }
  const std::map<ThreadId, Thread>& threads() const { return threads_; }
  // The samples of sleeping threads, whose `ms` is time asleep.
  const std::map<ThreadId, std::vector<Sample>>& waits() const { return waits_; }

 private:
  // Null if the thread has no samples.
  Thread* thread_of(trace::TrackId track);
  static std::span<Sample> samples_in(Thread& thread, Interval time);

  const trace::Reader* reader_;
  std::map<std::uint32_t, trace::StackFrame> frames_;
  std::map<ThreadId, Thread> threads_;
  std::map<ThreadId, std::vector<Sample>> waits_;
};

}  // namespace lmprof::analysis
