// Counts and times each thread's calls of the allocator, and writes the totals as counters.
#include "probe/allocator/hooks.h"

#include <pthread.h>

#include <type_traits>

#include "probe/runtime/keep_errno.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::allocator {
namespace {

constexpr Ticks kWritePeriodMs = 20;

struct Counts {
  Ticks ticks;
  std::uint64_t allocations;
  std::uint64_t bytes;
  Ticks written_at;
  const void* frame;  // set inside a hook, so that new calling malloc counts only once
  bool has_ended;
};

thread_local constinit Counts this_thread{};
bool is_started = false;

void write_counts(Ticks time) {
  static constinit StaticName time_name{"allocator time"};
  static constinit StaticName count_name{"allocations"};
  static constinit StaticName bytes_name{"allocated"};
  static constinit StaticName ms{"ms"};
  static constinit StaticName bytes{"B"};
  const KeepErrno keep_errno;
  Counts& counts = this_thread;
  counts.written_at = time;
  emit(abi::Priority::kDescription, time,
       abi::CounterRecord{time, static_cast<double>(counts.ticks), time_name.id(), ms.id(), 0, 1});
  emit(abi::Priority::kDescription, time,
       abi::CounterRecord{time, static_cast<double>(counts.allocations), count_name.id()});
  emit(abi::Priority::kDescription, time,
       abi::CounterRecord{time, static_cast<double>(counts.bytes), bytes_name.id(), bytes.id()});
}

// The hook for one allocator function. `Sizes` are the indexes of the arguments whose product is
// the bytes asked for. A function that frees has none.
template <class Function, std::size_t... Sizes>
struct Timed;

template <class Result, class... Args, std::size_t... Sizes>
struct Timed<Result(Args...), Sizes...> {
  static Result run(Result (*real)(Args...), Args... args) {
    Counts& counts = this_thread;
    const void* frame = __builtin_frame_address(0);
    if (counts.has_ended || frame < counts.frame || level() == Level::kOff) return real(args...);
    counts.frame = frame;
    if (const Ticks time = now();
        time - counts.written_at > kWritePeriodMs * session().ticks_per_ms)
      write_counts(time);
    if constexpr (sizeof...(Sizes) > 0) {
      const std::array<std::uint64_t, sizeof...(Args)> words = {as_word(args)...};
      ++counts.allocations;
      counts.bytes += (words[Sizes] * ...);
    }
    const Stopwatch stopwatch;
    return real(args...);
  }

  template <class Value>
  static std::uint64_t as_word(Value value) {
    if constexpr (std::is_pointer_v<Value>) {
      return 0;
    } else {
      return value;
    }
  }

  struct Stopwatch {
    Ticks begin = now();
    ~Stopwatch() {
      this_thread.ticks += now() - begin;
      this_thread.frame = nullptr;
    }
  };
};

using Size = std::size_t;

template <class Function, std::size_t... Sizes>
constexpr Hook timed(std::string_view symbol) {
  Hook made = hook<&Timed<Function, Sizes...>::run>(symbol);
  made.owner = Owner::kAllocator;
  made.is_wanted = [] { return is_started; };
  return made;
}

constexpr std::array kAll = {
    timed<void*(Size), 0>("malloc"),
    timed<void*(Size, Size), 0, 1>("calloc"),
    timed<void*(void*, Size), 1>("realloc"),
    timed<void*(Size, Size), 1>("aligned_alloc"),
    timed<void*(Size, Size), 1>("memalign"),
    timed<int(void**, Size, Size), 2>("posix_memalign"),
    timed<void(void*)>("free"),
    // operator new and delete, which jemalloc replaces too: plain, for arrays, aligned and sized.
    timed<void*(Size), 0>("_Znwm"),
    timed<void*(Size), 0>("_Znam"),
    timed<void*(Size, Size), 0>("_ZnwmSt11align_val_t"),
    timed<void(void*)>("_ZdlPv"),
    timed<void(void*)>("_ZdaPv"),
    timed<void(void*, Size)>("_ZdlPvm"),
    timed<void(void*, Size)>("_ZdaPvm"),
};

}  // namespace

constinit const HookTable kHooks = kAll;

Ticks time_of_thread() { return this_thread.ticks; }

void leave_calls_up_to(const void* frame) {
  if (this_thread.frame <= frame) this_thread.frame = nullptr;
}

void start() {
  is_started = true;
  observe_phase_edges([](bool thread_ends) {
    if (this_thread.written_at != 0 && !this_thread.has_ended) write_counts(now());
    // Stop counting once the thread ends. A later free would claim a ring that is never given back.
    this_thread.has_ended = this_thread.has_ended || thread_ends;
  });
  pthread_atfork(nullptr, nullptr, [] { this_thread = {}; });
}

}  // namespace lmprof::probe::allocator
