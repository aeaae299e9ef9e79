// What the hooks must know under `record --pid`, where they arrive in an engine that is at work.
#pragma once

#include <atomic>
#include <span>

#include "abi/records.h"

namespace lmprof::probe {

// Set before any hook is installed.
inline constinit bool starts_late = false;
// Set when the hooks arrive, and cleared once the process has been idle.
inline constinit std::atomic<bool> is_busy_since_arrival = false;

// Call it with the first batch that is seen of a context. A sequence that doesn't start there may
// be in the middle of a request, and would pass for a new one with a cached prompt.
inline void mark_requests_under_way(std::span<abi::SequenceTokens> first_batch) {
  if (!is_busy_since_arrival.load(std::memory_order_relaxed)) return;
  for (abi::SequenceTokens& part : first_batch) {
    if (part.depth != 0) part.input = abi::Input::kUnderWay;
  }
}

}  // namespace lmprof::probe
