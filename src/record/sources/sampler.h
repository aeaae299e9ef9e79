// The source of events for call stacks. It writes each sample as a reference to a frame of the call
// tree, and no byte of the stack itself.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "record/samples/stack_collector.h"
#include "record/sources/source.h"
#include "trace/writer.h"

namespace lmprof::record {

class Sampler : public EventSource {
 public:
  Sampler(std::uint64_t origin_ns, trace::Writer& writer)
      : origin_ns_(origin_ns), writer_(&writer) {}
  ~Sampler() override { stop_listening(); }

  // Samples each thread of the `running` processes, and of the program that this thread starts
  // next, `rate` times in a second of its CPU time. If the kernel refuses, the trace says why.
  void sample(int rate, const std::vector<pid_t>& running = {});
  // In Python, the stack of this one thread is also read while it sleeps, once in each round.
  void follow_waits_of(int pid, int tid) { evaluator_ = {pid, tid}; }
  void drop_samples_before(std::uint64_t monotonic_ns) { wanted_from_ns_ = monotonic_ns; }
  bool is_sampling() const { return rings_.has_value(); }

  std::chrono::milliseconds write_round() override;
  void finish() override;

 private:
  struct WrittenFrame {
    std::uint32_t number = 0;
    std::uint64_t written_ns = 0;
  };

  void collect();
  void start_listening();
  void listen();
  void stop_listening();
  std::uint32_t write_frame(std::uint32_t caller, const Function& function, std::uint64_t now_ns);
  void write(const SampledStack& stack);

  std::uint64_t origin_ns_;
  trace::Writer* writer_;
  std::chrono::nanoseconds period_{};
  std::map<std::pair<std::uint32_t, const Function*>, WrittenFrame>
      frames_;  // by caller and function
  std::uint32_t frame_count_ = 0;
  std::pair<int, int> evaluator_;
  std::uint64_t wanted_from_ns_ = 0;

  // While a Python program runs, the listener wakes for every sample. Otherwise the rounds do all.
  std::thread listener_;
  std::atomic<bool> is_listening_ = false;
  posix::Pipe stop_;  // its closing stops the listener
  // In a process that is already at work, reading PyTorch's symbols would hold the rounds up until
  // the probe's rings overflow. So there a round goes on without the samples, which are then too
  // late to be joined to their ops, and count as lost.
  bool may_skip_rounds_ = false;
  std::uint64_t skipped_until_ns_ = 0;
  std::uint64_t late_samples_ = 0;
  std::timed_mutex mutex_;  // guards the two below
  std::optional<PerfRings> rings_;
  StackCollector collector_;
};

}  // namespace lmprof::record
