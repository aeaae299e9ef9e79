// Writes the stamps that time ggml's nodes on the CPU. A run is one execution of a graph. A lane is
// one thread's share of a run, with a stamp at the start of each node and for each barrier wait.
#pragma once

#include <atomic>
#include <utility>

#include "probe/engines/ggml/description.h"
#include "probe/runtime/session.h"

namespace lmprof::probe::ggml {

// The thread that starts a run fills this in, and ggml's worker threads read it.
struct alignas(128) Run {
  std::atomic<const Tensor*> first_kernel;  // how workers recognise their run
  std::atomic<std::uint64_t> serial;        // changes when the run ends
  Nodes nodes;
  GraphIdentity identity;
  Id phase;
  std::uint32_t earlier_runs;  // of its graph, since that was described
  Ticks begin;
  Ticks setup;  // the probe's own time in preparing the run

  std::atomic_flag taken;
  IdentityCache identities;
  std::array<std::uint32_t, 16384> group_starts;  // first node of each fused group, on Vulkan
};

// Reserves a Run from a fixed pool. Null when too many graphs run at once.
Run* take_run();
// Lets worker threads find the run, once it is filled in.
void open_run(Run& run);
void release_run(Run& run);
// The open run that starts with this node, or null.
const Run* find_run(const Tensor* node);

class Lane {
 public:
  // Makes this thread lane number `lane` of the run's `lanes`. `lanes` is 0 if other threads share
  // the work but can't be observed, as in BLAS.
  void join(const Run& run, std::uint32_t lane, std::uint32_t lanes);
  bool in_run() const {
    return run_ != nullptr && run_->serial.load(std::memory_order_relaxed) == serial_;
  }
  bool is_recording() const { return ring_ != nullptr && in_run(); }
  Id phase() const { return run_->phase; }
  bool times_waits() const { return times_waits_ && is_recording(); }

  void start_node(const Tensor* node) {
    if (!start_node(node, now, [this](abi::Word stamp) { return ring_->stamp(stamp); })) cut();
  }
  // The functions named at_once make no call, and do nothing if they return false.
  [[gnu::always_inline]] bool start_node_at_once(const Tensor* node) {
    const auto clock = []() __attribute__((always_inline)) { return read_counter(); };
    const auto write = [this](abi::Word stamp) __attribute__((always_inline)) {
      return ring_->stamp_at_once(stamp);
    };
    return reads_counter_ && start_node(node, clock, write);
  }

  // Every thread waits for the slowest one's clock reads. So where barriers come in quick
  // succession, most waits have only their begin timed. The others need `begin_wait` and
  // `end_wait`. The stamp is held until the barrier is passed, since that would wait for the ring's
  // cache misses too.
  [[gnu::always_inline]] bool time_wait_at_once() {
    if (!times_waits_) return true;
    if (quick_succession_ == 0 || waits_ % kWaitsForOneEnd == 0 || held_ == held_begins_.size())
      return false;
    const Ticks begin = read_counter();
    if (begin - wait_begin_ >= quick_succession_) return false;
    ++waits_;
    held_begins_[held_++] = wait_begin_ = wait_end_ = begin;
    return true;
  }

  void begin_wait() {
    ++waits_;
    wait_begin_ = now();
  }

  void end_wait() {
    wait_end_ = now();
    write_held_begins();
    if (ring_ == nullptr) return;
    Ticks wait = wait_end_ - wait_begin_;
    if (wait >= abi::kLongWait) [[unlikely]] {
      write(abi::make_stamp(abi::Tag::kWaitBegin, wait_begin_));
      if (ring_ == nullptr) return;
      wait = abi::kLongWait;
    }
    write(abi::make_stamp(abi::Tag::kWaitEnd, wait_end_, static_cast<std::uint32_t>(wait)));
  }

  // Ends the lane of the thread that started the run. Gives the time from which its kernels went
  // unrecorded, or 0 if all were recorded.
  Ticks finish(Ticks run_begin, Ticks run_end, bool failed);

 private:
  static constexpr std::uint32_t kWaitsForOneEnd = 16;
  static constexpr std::size_t kLongestFusion = 8;

  [[gnu::always_inline]] static Ticks read_counter() {
    return abi::read_clock(abi::ClockSource::kCycleCounter);
  }

  // These two give false if `write` has refused a stamp.
  [[gnu::always_inline]] bool write_held_begins(auto write) {
    for (; written_ < held_; ++written_) {
      if (!write(abi::make_stamp(abi::Tag::kWaitBegin, held_begins_[written_], abi::kEndNotTimed)))
        return false;
    }
    held_ = written_ = 0;
    return true;
  }

  [[gnu::always_inline]] bool start_node(const Tensor* node, auto clock, auto write) {
    if (!write_held_begins(write)) return false;
    // Nodes come in order. Those in between are views, or were fused into the one before.
    std::size_t index = next_node_;
    while (index < nodes_.size() && nodes_[index] != node) ++index;
    if (index == nodes_.size()) [[unlikely]] {
      return true;
    }
    // The end of the barrier after one node also serves as the start of the next, which saves
    // reading the clock. That needs the barrier to be hooked, and some compilers inline it. This
    // shows as a node that no wait follows.
    if (barriers_end_nodes_ && wait_end_ == 0 && node_start_ != 0) [[unlikely]] {
      barriers_end_nodes_ = false;
      quick_succession_ = 0;
    }
    const Ticks start = barriers_end_nodes_ && wait_end_ != 0 ? wait_end_ : clock();
    if (!write(abi::make_stamp(abi::Tag::kNodeStart, start, static_cast<std::uint32_t>(index))))
      return false;
    // After the last node, no hook would write what is held. It may be fused into an earlier one.
    if (index + kLongestFusion > last_kernel_) quick_succession_ = 0;
    next_node_ = index + 1;
    node_start_ = start;
    wait_end_ = 0;
    return true;
  }

  void write(abi::Word stamp) {
    if (!ring_->stamp(stamp)) [[unlikely]] {
      cut();
    }
  }
  void write_held_begins() {
    if (!write_held_begins([this](abi::Word stamp) { return ring_->stamp(stamp); })) cut();
  }
  void cut();

  const Run* run_ = nullptr;
  std::uint64_t serial_ = 0;
  abi::RingWriter* ring_ = nullptr;
  Nodes nodes_;
  std::size_t next_node_ = 0;
  Ticks node_start_ = 0;
  Ticks wait_begin_ = 0;
  Ticks wait_end_ = 0;
  Ticks quick_succession_ = 0;  // 0 if every wait's end is timed
  std::array<Ticks, 3> held_begins_{};
  std::uint8_t held_ = 0;
  std::uint8_t written_ = 0;  // of those that are held
  std::uint32_t waits_ = 0;
  std::uint32_t last_kernel_ = 0;
  bool reads_counter_ = false;
  bool times_waits_ = false;
  bool barriers_end_nodes_ = false;
};

inline thread_local constinit Lane this_lane;
// The frame of the hook around the split that this thread is running, or null. A split is the part
// of a graph that runs on one back end.
inline thread_local constinit const void* split_frame = nullptr;

// Whether the hook with this frame runs inside a split. A back end is then calling another one, and
// that work is part of the outer split.
inline bool is_inside_split(const void* frame) {
  return split_frame != nullptr && frame < split_frame;
}

}  // namespace lmprof::probe::ggml
