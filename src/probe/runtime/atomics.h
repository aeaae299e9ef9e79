// Small tools on top of std::atomic, for the tables that the engine's threads share in the probe.
#pragma once

#include <sched.h>

#include <atomic>
#include <type_traits>

namespace lmprof::probe {

// Raises `value` to `least`, unless it is that high already.
template <class Number>
void raise_to(std::atomic<Number>& value, std::type_identity_t<Number> least) {
  Number seen = value.load();
  while (seen < least && !value.compare_exchange_weak(seen, least)) {
  }
}

// Holds the flag as a lock until the end of the scope. A waiting thread spins, so hold it for a few
// stores only.
class SpinLock {
 public:
  explicit SpinLock(std::atomic_flag& flag) : flag_(&flag) {
    while (flag.test_and_set(std::memory_order_acquire)) sched_yield();
  }
  SpinLock(const SpinLock&) = delete;
  SpinLock& operator=(const SpinLock&) = delete;
  ~SpinLock() { flag_->clear(std::memory_order_release); }

 private:
  std::atomic_flag* flag_;
};

}  // namespace lmprof::probe
