// This process's connection to the recorder's shared memory.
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
}  // namespace detail

// `locator` is the value of abi::kSessionVariable. False, and silent, if it leads to no session.
bool attach_session(const char* locator);

// Null on failure, which is expected once the recorder is gone.
void* map_session_range(std::size_t offset, std::size_t bytes);

inline bool is_attached() { return detail::header != nullptr; }

// Nothing below may be called before attach_session has succeeded.
inline abi::SessionHeader& session() { return *detail::header; }
inline Ticks now() { return abi::read_clock(detail::clock_source); }
inline Level level() { return session().level.load(std::memory_order_relaxed); }
inline Id new_id() { return session().last_id.fetch_add(1, std::memory_order_relaxed) + 1; }

}  // namespace lmprof::probe
