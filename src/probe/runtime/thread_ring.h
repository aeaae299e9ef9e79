// Gives each thread a ring, and writes records, notes and properties to it. A ring is taken back
// when its thread exits, and after a fork.
#pragma once

#include <array>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string_view>

#include "probe/runtime/names.h"
#include "probe/runtime/session.h"

namespace lmprof::probe {

bool start_thread_rings();

// The calling thread's ring, claimed on first use. Null if none can be had, and in a signal handler
// that has interrupted a write to it.
abi::RingWriter* thread_ring();

// Writes one record to what thread_ring gave, or counts it as lost.
template <class Record>
bool emit_to(abi::RingWriter* ring, abi::Priority priority, Ticks order, const Record& record,
             std::span<const std::byte> rest = {}) {
  if (ring == nullptr) {
    session().lost_without_ring.fetch_add(1, std::memory_order_relaxed);
    return false;
  }
  if (ring->write(priority, order, record, rest)) return true;
  if (priority == abi::Priority::kKernel) {
    ring->count_lost_kernels(1);
  } else {
    ring->count_lost_record();
  }
  return false;
}

template <class Record>
bool emit(abi::Priority priority, Ticks order, const Record& record,
          std::span<const std::byte> rest = {}) {
  return emit_to(thread_ring(), priority, order, record, rest);
}

inline void count_lost_kernels(std::uint64_t count) {
  if (abi::RingWriter* ring = thread_ring()) return ring->count_lost_kernels(count);
  session().lost_without_ring.fetch_add(count, std::memory_order_relaxed);
}

// Tells the user what can't be observed, and why, which makes the trace incomplete. Repeats are
// shown once.
inline void note(std::string_view text) {
  emit(abi::Priority::kPhase, now(), abi::NoteRecord{.text = intern(text), .missed = 1});
}

// A note from a printf format.
[[gnu::format(printf, 1, 2)]] inline void note_formatted(const char* format, ...) {
  std::array<char, 512> text{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  note(text.data());
}

// Tells the user how to read what was observed.
inline void remark(std::string_view text) {
  emit(abi::Priority::kPhase, now(), abi::NoteRecord{.text = intern(text)});
}

inline void set_property(Id context, std::string_view key, std::int64_t number) {
  emit(abi::Priority::kPhase, now(),
       abi::PropertyRecord{.context = context, .key = intern(key), .number = number});
}

inline void set_property(Id context, std::string_view key, std::string_view text) {
  if (text.empty()) return;
  emit(abi::Priority::kPhase, now(),
       abi::PropertyRecord{.context = context, .key = intern(key), .text = intern(text)});
}

}  // namespace lmprof::probe
