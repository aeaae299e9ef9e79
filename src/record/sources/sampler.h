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

  // Samples each thread of the program that this thread starts next, `rate` times in a second of
  // its CPU time. If the kernel refuses, the trace says why.
  void sample_next_program(int rate);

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

  // While a Python program runs, the listener wakes for every sample. Otherwise the rounds do all.
  std::thread listener_;
  std::atomic<bool> is_listening_ = false;
  posix::Pipe stop_;  // its closing stops the listener
  std::mutex mutex_;  // guards the two below
  std::optional<PerfRings> rings_;
  StackCollector collector_;
};

}  // namespace lmprof::record
