// A source of events for the trace: the probe's rings, the sensors, the sampler of call stacks, or
// the watch for pauses.
//
// A recording works in rounds, usually ten a second. In each it calls begin_round on every source,
// then write_round on every source, and sleeps until the soonest time that one of them asked for.
// All calls come from the recorder's main thread. To add a source, implement this class and add it
// to `sources_` in record/recorder.cpp.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace lmprof::record {

// The longest that a source may leave between two rounds, unless it is slowed down.
inline constexpr std::chrono::milliseconds kLongestPeriod{100};
inline constexpr std::chrono::milliseconds kLongestSlowedPeriod{1000};

class EventSource {
 public:
  EventSource() = default;
  EventSource(const EventSource&) = delete;
  EventSource& operator=(const EventSource&) = delete;
  virtual ~EventSource() = default;

  // Fixes the time up to which this round takes events. All sources do this before any writes. So
  // when this source writes, those before it in the list have already covered up to that time.
  virtual void begin_round() {}
  // Writes the round's events, and says how soon the next round should follow.
  virtual std::chrono::milliseconds write_round() = 0;

  // The processes that this source has found since the last call. Every source is told to watch
  // them.
  virtual std::vector<int> take_new_processes() { return {}; }
  virtual void watch(int /*pid*/) {}

  // The command has ended. It is not reaped yet, so /proc still has its last counts. More rounds
  // may follow, for the processes that it left behind.
  virtual void command_ended() {}
  // Writes all that is left. No round follows.
  virtual void finish() {}

  // Asks the source to do its regular work only once in so many times, as far as it loses no event.
  virtual void slow_down(double factor) {
    longest_period_ =
        std::min(kLongestSlowedPeriod,
                 std::chrono::round<std::chrono::milliseconds>(kLongestPeriod * factor));
  }

 protected:
  std::chrono::milliseconds longest_period() const { return longest_period_; }

 private:
  std::chrono::milliseconds longest_period_ = kLongestPeriod;
};

}  // namespace lmprof::record
