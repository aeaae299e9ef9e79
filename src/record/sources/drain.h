// The source of events for the probes' rings. In each round it reads what all threads have written,
// merges that by time, and writes it to the trace. It also counts lost events, and frees the rings
// of processes that have ended.
#pragma once

#include <array>
#include <chrono>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "record/decode/ring_decoder.h"
#include "record/sources/source.h"

namespace lmprof::record {

class Drain : public EventSource {
 public:
  Drain(const SessionMemory& session, const ProbeClock& clock, trace::Writer& writer);

  void begin_round() override;
  // Asks for few rounds, because the recorder shares its cores with threads that spin at barriers.
  // They come sooner while rings fill fast.
  std::chrono::milliseconds write_round() override;
  // The processes that have claimed a ring since the last call.
  std::vector<int> take_new_processes() override { return std::exchange(new_processes_, {}); }
  void finish() override;

  // A whole round, for a caller that has no other source.
  std::chrono::milliseconds round() {
    begin_round();
    return write_round();
  }
  // Forgets the graphs that have not run since the last call. write_round calls it when it is due.
  void end_generation();

  // Forgets the threads and processes that have been silent since the last call, and have no ring.
  // write_round calls it when it is due, at most once in a round of all sources.
  void forget_ended_threads();

  // Leaves out the phases that begin from now on. Those under way are still recorded in full.
  void refuse_new_phases() {
    context_.last_phase = context_.session.header().last_id;
    context_.last_time = context_.clock.now();
  }

  // The processes that hold a ring and are still alive.
  std::set<int> live_processes() const;
  bool has_open_batch() const { return !context_.open_batches.empty(); }
  // The thread that began the latest batch. Its ids are 0 if there was none.
  const trace::Track& last_evaluator() const {
    return context_.writer.definitions()[context_.last_evaluator];
  }
  std::vector<trace::TrackId> gpu_queues() const {
    std::vector<trace::TrackId> tracks;
    tracks.reserve(context_.queues.size());
    for (const auto& [id, track] : context_.queues) tracks.push_back(track);
    return tracks;
  }
  bool saw_events() const { return saw_events_; }

 private:
  struct Ring {
    RingDecoder decoder;
    int pid;  // kept here, where the program can't write over it
    bool owner_is_dead = false;
    std::uint64_t lost_kernels = 0;
    std::uint64_t lost_records = 0;
  };

  void add_new_rings();
  void notice_deaths();
  void decode_in_order(abi::Ticks until, abi::Ticks latest_possible);
  void write_losses();
  void write_loss(std::string_view reason, std::uint64_t total, std::uint64_t& written);
  void write_dropped_markers();
  void write_markers_left_open();
  void note_rings_never_read();
  void free_rings_of_the_dead();

  DecodingContext context_;
  std::map<std::size_t, Ring> rings_;
  abi::Ticks until_ = 0;  // this round takes the records up to this time
  std::chrono::milliseconds period_;
  std::chrono::steady_clock::time_point last_flush_;
  std::chrono::steady_clock::time_point generation_begin_;
  std::uint32_t generation_;
  std::size_t tracks_kept_ = 0;  // by forget_ended_threads
  std::vector<int> new_processes_;
  bool saw_events_ = false;
  std::uint64_t lost_names_ = 0;
  std::uint64_t lost_without_ring_ = 0;
  std::uint64_t damaged_words_ = 0;
  std::array<std::uint64_t, static_cast<std::size_t>(abi::Dropped::kCount)> dropped_markers_{};
  // The count of open markers from rings that have been freed, less what was reported already.
  // Unsigned, so that a damaged count can only wrap, and not overflow.
  std::uint64_t open_markers_ = 0;
};

}  // namespace lmprof::record
