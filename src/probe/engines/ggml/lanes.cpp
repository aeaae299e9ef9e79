// The pool of ggml graph runs that are under way, and the records that begin and end each thread's
// share of a run (its lane).
#include "probe/engines/ggml/lanes.h"

#include <algorithm>
#include <array>

#include "probe/runtime/atomics.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {
namespace {

constinit std::array<Run, 64> runs{};
std::atomic<std::size_t> runs_in_use_below = 0;

// The ring space that a lane asks for before it begins: enough for a start and three barriers for
// each node. So a full ring nearly always drops a whole run, and not part of one.
std::size_t expected_words(const Run& run, std::uint32_t lanes) {
  constexpr std::size_t kMax = abi::ring_bytes(abi::kMaxHalvings) / sizeof(abi::Word) / 4;
  return std::min(run.nodes.size() * (lanes > 1 ? 7 : 1), kMax);
}

}  // namespace

[[gnu::hot]] Run* take_run() {
  for (std::size_t index = 0; index < runs.size(); ++index) {
    if (runs[index].taken.test_and_set(std::memory_order_acquire)) continue;
    raise_to(runs_in_use_below, index + 1);
    return &runs[index];
  }
  return nullptr;
}

void open_run(Run& run) {
  run.first_kernel.store(run.nodes[run.identity.first_kernel], std::memory_order_release);
}

void release_run(Run& run) {
  run.first_kernel.store(nullptr, std::memory_order_relaxed);
  run.serial.store(run.serial.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  run.taken.clear(std::memory_order_release);
}

const Run* find_run(const Tensor* node) {
  for (const Run& run : std::span(runs.data(), runs_in_use_below.load(std::memory_order_relaxed))) {
    if (run.first_kernel.load(std::memory_order_acquire) == node) return &run;
  }
  return nullptr;
}

[[gnu::hot]] void Lane::join(const Run& run, std::uint32_t lane, std::uint32_t lanes) {
  *this = {};
  run_ = &run;
  serial_ = run.serial.load(std::memory_order_relaxed);
  nodes_ = run.nodes;
  next_node_ = run.identity.first_kernel;
  last_kernel_ = run.identity.last_kernel;
  times_waits_ = barriers_end_nodes_ = lanes > 1;
  reads_counter_ = detail::clock_source == abi::ClockSource::kCycleCounter;
  // All lanes time the ends of the same waits, and each run those of others.
  waits_ = run.earlier_runs;

  const abi::LaneBeginRecord record{.graph = run.identity.hash,
                                    .setup = lane == 0 ? run.setup : 0,
                                    .phase = run.phase,
                                    .lane = lane,
                                    .lanes = lanes,
                                    .run = static_cast<std::uint32_t>(run.begin)};
  abi::RingWriter* ring = thread_ring();
  if (ring == nullptr) {
    session().lost_without_ring.fetch_add(run.identity.kernels, std::memory_order_relaxed);
  } else if (ring->has_room(abi::Priority::kKernel, expected_words(run, lanes)) &&
             ring->write(abi::Priority::kKernel, now(), record)) {
    ring_ = ring;
    // A graph's first runs show the recorder how long each of its barriers takes to leave. After 50
    // microseconds of work, a second read costs next to nothing.
    if (reads_counter_ && run.earlier_runs >= kWaitsForOneEnd &&
        lanes == session().quickly_waking_lanes.load(std::memory_order_relaxed))
      quick_succession_ = session().ticks_per_ms / 20;
  } else {
    ring->count_lost_kernels(run.identity.kernels);
  }
}

void Lane::cut() {
  const Ticks time = now();
  ring_->write(abi::Priority::kClosing, time, abi::LaneEndRecord{.time = time, .cut = 1});
  // The nodes that remain include views, which are no kernels. So the count may be too high, but
  // never too low.
  ring_->count_lost_kernels(
      std::min<std::size_t>(nodes_.size() - next_node_ + 1, run_->identity.kernels));
  ring_ = nullptr;
  quick_succession_ = 0;
}

[[gnu::hot]] Ticks Lane::finish(Ticks run_begin, Ticks run_end, bool failed) {
  if (ring_ != nullptr) write_held_begins();
  const bool recording = ring_ != nullptr;
  if (recording) {
    const Ticks end = barriers_end_nodes_ && wait_end_ != 0 ? wait_end_ : run_end;
    ring_->write(abi::Priority::kClosing, run_end,
                 abi::LaneEndRecord{.time = end, .cut = failed ? 1U : 0U});
  }
  const Ticks last_start = node_start_ != 0 ? node_start_ : run_begin;
  *this = {};
  return recording && !failed ? 0 : last_start;
}

}  // namespace lmprof::probe::ggml
