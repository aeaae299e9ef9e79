// Stores the open ranges of ITT, NVTX and ATrace, whose calls give the program no handle that could
// hold a Marker. The room is limited. When it runs out, older ranges are forgotten, and count as
// never ended.
#pragma once

#include <cstdint>

#include "probe/markers/marker.h"

namespace lmprof::probe::markers {

// Ranges that nest on each thread. Each value of `stack` has a nesting of its own.
void push_range(const void* stack, const char* name, NameId domain);
void pop_range(const void* stack);

// Lets an engine that reports its ops through these APIs see each pushed range first. The reader
// begins the marker in its own way, or returns false for a range that is not its own. A process has
// one reader.
using RangeReader = bool (*)(Marker& marker, const char* name);
void offer_pushed_ranges_to(RangeReader reader);

// Ranges that any thread may end. `key` should be a hash.
void start_range(std::uint64_t key, const char* name, NameId domain);
void end_range(std::uint64_t key);

// A range without length.
void mark_moment(const char* name, NameId domain);

}  // namespace lmprof::probe::markers
