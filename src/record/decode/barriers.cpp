// Matches the lanes of a run, and keeps the statistics of their wake-ups.
#include "record/decode/barriers.h"

#include <algorithm>
#include <cmath>

#include "abi/ring.h"

namespace lmprof::record {

void Arrivals::add(std::size_t barrier, abi::Ticks time) {
  // Only a damaged ring has more.
  constexpr std::size_t kMaxBarriers = std::size_t{4} * abi::kMaxNodes;
  if (barrier >= kMaxBarriers) return;
  if (barrier == barriers_.size()) barriers_.emplace_back();
  barriers_[barrier].last = std::max(barriers_[barrier].last, time);
  ++barriers_[barrier].lanes;
}

void WakeUps::add(std::size_t barrier, float ticks) {
  constexpr float kRecent = 16;
  if (barrier >= means_.size()) means_.resize(barrier + 1);
  Mean& mean = means_[barrier];
  mean.count = std::min(mean.count + 1, kRecent);
  mean.ticks += (ticks - mean.ticks) / mean.count;
}

// A thread that spins wakes within a microsecond or two, and one that sleeps takes more than five.
Barriers::Barriers(abi::Ticks ticks_per_ms)
    : slow_ticks_(static_cast<double>(ticks_per_ms) * 5 / 1000) {}

std::shared_ptr<Arrivals> Barriers::arrivals_of(const abi::LaneBeginRecord& lane) {
  if (std::exchange(lanes_, lane.lanes) != lane.lanes) distrust();
  const std::pair run(lane.phase, lane.run);
  if (const auto found = runs_.find(run); found != runs_.end() && !found->second.expired())
    return found->second.lock();
  std::erase_if(runs_, [](const auto& entry) { return entry.second.expired(); });
  auto arrivals = std::make_shared<Arrivals>(lane.lanes);
  runs_[run] = arrivals;
  return arrivals;
}

void Barriers::learn_from(const TimedWait& wait, WakeUps& wake_ups) {
  // It is negative if the cores' counters disagree, and then estimates are as far off.
  const auto wake_up = static_cast<double>(static_cast<std::int64_t>(wait.end - wait.last_arrival));
  ++tally_.waits;
  tally_.ticks += static_cast<double>(wait.end - wait.work_begin);
  if (std::abs(wake_up) > slow_ticks_) {
    ++tally_.slow_waits;
    tally_.slow_ticks += std::abs(wake_up);
    return;
  }
  wake_ups.add(wait.barrier, static_cast<float>(std::max(wake_up, 0.0)));
}

// An estimate takes a slow wake-up for work. Their count matters beside their time, since a
// prompt's long ops would hide what the short ones of the answer suffer from.
std::uint32_t Barriers::judge() {
  constexpr double kFewestWaits = 512;
  constexpr double kLargestShare = 0.02;
  if (tally_.waits >= kFewestWaits) {
    const Tally tally = std::exchange(tally_, {});
    are_quick_ = tally.slow_waits <= kLargestShare * tally.waits &&
                 tally.slow_ticks <= kLargestShare * tally.ticks;
  }
  return are_quick_ ? lanes_ : 0;
}

}  // namespace lmprof::record
