// Holds the open ranges of ITT, NVTX and ATrace: nested ones on a stack for each thread, and those
// that any thread may end in a lock-free hash table.
#include "probe/markers/held_ranges.h"

#include <pthread.h>

#include <algorithm>
#include <array>

#include "probe/runtime/keep_errno.h"
#include "probe/runtime/own_memory.h"

namespace lmprof::probe::markers {
namespace {

struct Pushed {
  const void* stack;
  Marker marker;
};

struct ThreadStack {
  std::size_t count;
  std::array<Pushed, 1024> ranges;
};

struct Started {
  std::atomic<std::uint64_t> key;
  Marker marker;
};

constexpr std::uint64_t kFree = 0;
constexpr std::uint64_t kBusy = 1;
constexpr std::size_t kPlacesOfAKey = 64;

thread_local constinit ThreadStack* held_stack = nullptr;
RangeReader range_reader = nullptr;  // set before any hook can run
pthread_key_t exit_key;
pthread_once_t has_exit_key = PTHREAD_ONCE_INIT;
// constinit, because a constructor would touch all of its pages at the start of every process.
constinit std::array<Started, 1 << 15> started{};

void free_stack(void* memory) {
  for (const Pushed& range : std::span(held_stack->ranges.data(), held_stack->count))
    abandon(range.marker);
  held_stack = nullptr;
  unmap_own_memory(memory, sizeof(ThreadStack));
}

// The stack is mapped on first use, since it is too large to give to every thread of every process.
ThreadStack* thread_stack() {
  if (held_stack != nullptr) [[likely]] {
    return held_stack;
  }
  const KeepErrno keep_errno;
  void* memory = map_own_memory(sizeof(ThreadStack));
  if (memory == nullptr) return nullptr;
  pthread_once(&has_exit_key, [] { pthread_key_create(&exit_key, free_stack); });
  pthread_setspecific(exit_key, memory);
  return held_stack = static_cast<ThreadStack*>(memory);
}

void forget_older_half(ThreadStack& thread) {
  thread.count /= 2;
  Pushed* kept = &thread.ranges[thread.count];
  std::for_each(thread.ranges.data(), kept, [](const Pushed& range) { abandon(range.marker); });
  std::copy_n(kept, thread.count, thread.ranges.data());
}

void begin(Marker& marker, const char* name, NameId domain) {
  if (range_reader == nullptr || !range_reader(marker, name))
    begin_range(marker, label_for(name), domain);
}

constexpr std::uint64_t stored_key(std::uint64_t key) { return key > kBusy ? key : ~key; }
Started& place_of(std::uint64_t key, std::size_t step) {
  return started[(key + step) % started.size()];
}

bool try_to_take(Started& place, std::uint64_t key) {
  return place.key.load(std::memory_order_relaxed) == key &&
         place.key.compare_exchange_strong(key, kBusy, std::memory_order_acquire);
}

// Takes a free place for the key, or else evicts an older range. Null only if another thread is
// taking the same place.
Started* claim_place(std::uint64_t key) {
  for (std::size_t step = 0; step < kPlacesOfAKey; ++step) {
    if (try_to_take(place_of(key, step), kFree)) return &place_of(key, step);
  }
  Started& place = place_of(key, 0);
  const std::uint64_t older = place.key.load(std::memory_order_relaxed);
  if (older == kBusy || !try_to_take(place, older)) return nullptr;
  if (older != kFree) abandon(place.marker);
  return &place;
}

}  // namespace

void offer_pushed_ranges_to(RangeReader reader) { range_reader = reader; }

void push_range(const void* stack, const char* name, NameId domain) {
  ThreadStack* thread = thread_stack();
  if (thread == nullptr) return;
  if (thread->count == thread->ranges.size()) forget_older_half(*thread);
  Pushed& range = thread->ranges[thread->count++];
  range.stack = stack;
  begin(range.marker, name, domain);
}

void pop_range(const void* stack) {
  ThreadStack* thread = held_stack;
  for (std::size_t place = thread != nullptr ? thread->count : 0; place-- > 0;) {
    Pushed* range = &thread->ranges[place];
    if (range->stack != stack) continue;
    end(range->marker);
    std::copy(range + 1, thread->ranges.data() + thread->count--, range);
    return;
  }
  end({});
}

void start_range(std::uint64_t key, const char* name, NameId domain) {
  Started* place = claim_place(stored_key(key));
  if (place == nullptr) return;
  begin_range(place->marker, label_for(name), domain);
  place->key.store(stored_key(key), std::memory_order_release);
}

void end_range(std::uint64_t key) {
  for (std::size_t step = 0; step < kPlacesOfAKey; ++step) {
    Started& place = place_of(stored_key(key), step);
    if (!try_to_take(place, stored_key(key))) continue;
    end(place.marker);
    place.key.store(kFree, std::memory_order_release);
    return;
  }
  end({});
}

void mark_moment(const char* name, NameId domain) {
  Label label = label_for(name);
  label.phase = 0;
  Marker marker;
  begin_range(marker, label, domain);
  end(marker);
}

}  // namespace lmprof::probe::markers
