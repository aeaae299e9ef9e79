// Empties all rings into the trace, a round at a time.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "record/ring_decoder.h"

namespace lmprof::record {

class Drain {
 public:
  Drain(const SessionMemory& session, const ProbeClock& clock, trace::Writer& writer);

  // Says when the next round is due. Rounds are rare, because the recorder shares its cores with
  // threads that spin at barriers, but come sooner when rings fill fast.
  // `before_writing` is called once it is settled which records the round takes.
  std::chrono::milliseconds round(const std::function<void()>& before_writing = [] {});
  // The last round. Gives the ids of the processes that are still alive and have been writing.
  std::vector<int> finish();

  // Forgets the graphs that have not run since the last call. Rounds call it when it is due.
  void end_generation();

  // Those that have claimed a ring since the last call.
  std::vector<int> take_new_processes() { return std::exchange(new_processes_, {}); }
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
  std::chrono::milliseconds period_;
  std::chrono::steady_clock::time_point last_flush_;
  std::chrono::steady_clock::time_point generation_begin_;
  std::uint32_t generation_ = 0;
  std::vector<int> new_processes_;
  bool saw_events_ = false;
  std::uint64_t lost_names_ = 0;
  std::uint64_t lost_without_ring_ = 0;
  std::uint64_t damaged_words_ = 0;
  std::array<std::uint64_t, static_cast<std::size_t>(abi::Dropped::kCount)> dropped_markers_{};
  // What the rings that are in use don't tell. In two's complement, so that any count can only
  // wrap.
  std::uint64_t open_markers_ = 0;
};

}  // namespace lmprof::record
