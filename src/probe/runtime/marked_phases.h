// Phases that the program marks itself. Unlike an engine's, they may nest, and end on any thread.
#pragma once

#include <atomic>
#include <cstdint>

#include "probe/runtime/session.h"

namespace lmprof::probe {

struct MarkedPhase {
  Id id;  // 0 if there was no room for the phase, which counts as a loss
  std::uint16_t slot;
};

MarkedPhase begin_marked_phase(NameId name, Ticks time);
void end_marked_phase(MarkedPhase phase, Ticks time, std::uint32_t tokens, bool failed);
// Frees the slot of a phase whose end will not come.
void abandon_marked_phase(MarkedPhase phase);

// Says that an engine begins a phase on this thread, inside whichever marked ones are open.
void tell_marked_phases(NameId engine_phase, bool has_tokens);

// The innermost open phase that this thread has marked, or 0.
Id marked_phase();
// The marked phase that any thread began last and that is still open, or 0.
Id latest_marked_phase();

// Counts up at a fork, and when liblmprof.a starts a new file. A marker that was begun in an
// earlier epoch is ignored at its end.
inline std::atomic<std::uint16_t> marker_epoch = 0;
void begin_marker_epoch();

}  // namespace lmprof::probe
