// Holds the open ranges of APIs that give the program nothing to hold: ITT, NVTX and ATrace. There
// is room for so many. Beyond that, older ones are forgotten, and count as never ended.
#pragma once

#include <cstdint>

#include "probe/markers/marker.h"

namespace lmprof::probe::markers {

// Ranges that nest on each thread. Each value of `stack` has a nesting of its own.
void push_range(const void* stack, const char* name, NameId domain);
void pop_range(const void* stack);

// For an engine that tells these APIs of its ops. It begins the marker in its own way, or gives
// false for a range that is not its own. A process has one such function.
using RangeReader = bool (*)(Marker& marker, const char* name);
void offer_pushed_ranges_to(RangeReader reader);

// Ranges that any thread may end. `key` should be a hash.
void start_range(std::uint64_t key, const char* name, NameId domain);
void end_range(std::uint64_t key);

// A range without length.
void mark_moment(const char* name, NameId domain);

}  // namespace lmprof::probe::markers
