// Estimates when a thread left a barrier, so that it need not read the clock there.
//
// All threads leave a barrier just after the last one has arrived. The time from that arrival until
// a thread runs again is its wake-up. It depends on what the op before has written, so it is learnt
// for each barrier and lane of a graph. Probes time all wake-ups in a graph's first runs, and then
// a share of them. Threads that sleep or lose their cores wake late, by times that no mean could
// stand for, and probes are then told to time every one.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "abi/records.h"

namespace lmprof::record {

// When the lanes of one run came to each of its barriers. Barriers are numbered from 0.
class Arrivals {
 public:
  explicit Arrivals(std::uint32_t lanes) : lanes_(lanes) {}

  // Each lane adds its arrivals in order.
  void add(std::size_t barrier, abi::Ticks time);
  // No value until every lane has come.
  std::optional<abi::Ticks> last_at(std::size_t barrier) const {
    if (barrier >= barriers_.size() || barriers_[barrier].lanes != lanes_) return std::nullopt;
    return barriers_[barrier].last;
  }

 private:
  struct Barrier {
    abi::Ticks last = 0;
    std::uint32_t lanes = 0;
  };

  std::uint32_t lanes_;
  std::vector<Barrier> barriers_;
};

// The recent mean of one lane's wake-ups, at each barrier of one graph.
class WakeUps {
 public:
  void add(std::size_t barrier, float ticks);
  abi::Ticks usual_at(std::size_t barrier) const {
    return barrier < means_.size() ? static_cast<abi::Ticks>(means_[barrier].ticks) : 0;
  }

 private:
  struct Mean {
    float ticks = 0;
    float count = 0;
  };

  std::vector<Mean> means_;
};

class Barriers {
 public:
  explicit Barriers(abi::Ticks ticks_per_ms);

  // The lanes of a run share one. It lasts while any of them holds it.
  std::shared_ptr<Arrivals> arrivals_of(const abi::LaneBeginRecord& lane);

  struct TimedWait {
    std::size_t barrier;
    abi::Ticks work_begin;  // of the work that the wait follows
    abi::Ticks last_arrival;
    abi::Ticks end;
  };
  void learn_from(const TimedWait& wait, WakeUps& wake_ups);

  // An arrival after this time comes from a damaged ring.
  void set_latest_possible(abi::Ticks time) { latest_possible_ = time; }
  bool is_possible(abi::Ticks time) const { return time <= latest_possible_; }
  // Has all ends timed until the next verdict.
  void distrust() {
    tally_ = {};
    are_quick_ = false;
  }

  // For abi::SessionHeader::quickly_waking_lanes. It goes by the waits since the last verdict.
  std::uint32_t judge();

 private:
  struct Tally {
    double waits = 0;
    double slow_waits = 0;
    double ticks = 0;  // of the waits and the work before them
    double slow_ticks = 0;
  };

  double slow_ticks_;
  abi::Ticks latest_possible_ = 0;
  std::map<std::pair<abi::Id, std::uint32_t>, std::weak_ptr<Arrivals>> runs_;
  std::uint32_t lanes_ = 0;  // of the runs that the tally is of
  Tally tally_;
  bool are_quick_ = false;
};

}  // namespace lmprof::record
