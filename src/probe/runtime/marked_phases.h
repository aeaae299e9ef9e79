// Phases that the program marks itself. Unlike an engine's, they may nest, and end on any thread.
#pragma once

#include <atomic>
#include <cstdint>

#include "probe/runtime/session.h"

namespace lmprof::probe {

struct MarkedPhase {
  Id id;  // none if it could not be begun, which is counted
  std::uint16_t slot;
};

MarkedPhase begin_marked_phase(NameId name, Ticks time);
void end_marked_phase(MarkedPhase phase, Ticks time, std::uint32_t tokens, bool failed);
// Frees the place of one whose end will not come.
void abandon_marked_phase(MarkedPhase phase);

// Says that an engine begins a phase on this thread, inside whichever marked ones are open.
void tell_marked_phases(NameId engine_phase, bool has_tokens);

// The innermost that this thread has begun and is still open, or none.
Id marked_phase();
// The same, of the thread that began one last.
Id latest_marked_phase();

// Markers that were begun in another epoch belong to the parent of a fork, or to another file.
inline std::atomic<std::uint16_t> marker_epoch = 0;
void begin_marker_epoch();

}  // namespace lmprof::probe
