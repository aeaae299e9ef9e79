// This process's connection to the session, the memory that it shares with the recorder. Also the
// clock, the current level and new ids, which all come from there.
#pragma once

#include <cstddef>

#include "abi/session.h"

namespace lmprof::probe {

using abi::Id;
using abi::Level;
using abi::NameId;
using abi::Ticks;

namespace detail {
inline abi::SessionHeader* header = nullptr;
inline abi::ClockSource clock_source = abi::ClockSource::kMonotonic;
// True during a step whose ops are not timed: see steps.h. In a collector, `untouched` points at
// the probe's flag and not at its own.
inline constinit std::atomic<bool> own_untouched = false;
inline constinit const std::atomic<bool>* untouched = &own_untouched;
// The SessionHeader::recording that this process takes part in.
inline constinit std::atomic<std::uint32_t> own_recording = 0;
}  // namespace detail

using MapRing = void* (*)(std::size_t index, std::size_t bytes);

// Makes `header` this process's session. Call it only once. The name table follows the header in
// memory, and `map` maps the rings.
bool adopt_session(abi::SessionHeader& header, MapRing map);

// Null on failure, which is expected once the recorder is gone.
void* map_session_ring(std::size_t index, std::size_t bytes);

inline bool is_attached() { return detail::header != nullptr; }

// Nothing below may be called before adopt_session has succeeded.
inline abi::SessionHeader& session() { return *detail::header; }
inline Ticks now() { return abi::read_clock(detail::clock_source); }
inline bool is_step_untouched() { return detail::untouched->load(std::memory_order_relaxed); }
inline std::uint32_t own_recording() {
  return detail::own_recording.load(std::memory_order_acquire);
}
// False only between the recordings of `record --pid`.
inline bool takes_part() {
  return own_recording() == session().recording.load(std::memory_order_relaxed);
}
inline Level level() {
  if (!takes_part()) return Level::kOff;
  const Level asked = session().level.load(std::memory_order_relaxed);
  return asked == Level::kKernel && is_step_untouched() ? Level::kPhase : asked;
}
inline void count_dropped(abi::Dropped reason) {
  session().dropped_markers[static_cast<std::size_t>(reason)].fetch_add(1,
                                                                        std::memory_order_relaxed);
}
inline Id new_id() { return session().last_id.fetch_add(1, std::memory_order_relaxed) + 1; }

}  // namespace lmprof::probe
