// A thread's own copy of a struct, kept outside its thread-local storage.
//
// glibc leaves a library that is loaded late only about 1.6 KB of that, which would not hold every
// engine's state. So a thread gets one mapping for these, when it first uses one.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>

namespace lmprof::probe {

// Null until this thread uses a PerThread.
inline thread_local constinit std::byte* per_thread_block = nullptr;

std::byte* map_per_thread_block();
// Sets `place` to where that many bytes lie in every thread's block, unless it is set, and gives
// it.
std::uint32_t reserve_per_thread(std::atomic<std::uint32_t>& place, std::size_t bytes);

// Declare it `constinit`, and not `thread_local`.
template <class State>
class PerThread {
 public:
  State& operator*() {
    std::uint32_t place = place_.load(std::memory_order_relaxed);
    if (place == 0) [[unlikely]]
      place = reserve_per_thread(place_, sizeof(Slot));
    std::byte* block = per_thread_block != nullptr ? per_thread_block : map_per_thread_block();
    auto* slot = reinterpret_cast<Slot*>(block + place);
    if (!slot->is_made) [[unlikely]]
      slot = new (slot) Slot{true, {}};
    return slot->state;
  }
  State* operator->() { return &**this; }

  // For hooks that run in every program, where they should not map anything.
  bool may_be_used() const { return per_thread_block != nullptr; }

 private:
  struct Slot {
    bool is_made;
    State state;
  };
  static_assert(std::is_trivially_destructible_v<State> && sizeof(Slot) <= 128 &&
                alignof(Slot) <= alignof(std::uint64_t));

  std::atomic<std::uint32_t> place_ = 0;
};

}  // namespace lmprof::probe
