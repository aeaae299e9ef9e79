// A thread's origin: the phase, step and graph node that it is working on. An engine's hooks set
// it. The code for a GPU API reads it when the thread launches work, to tell what that work belongs
// to.
#pragma once

#include <cstdint>

#include "probe/runtime/session.h"

namespace lmprof::probe {

struct Origin {
  Id phase;
  NameId step;
  std::uint64_t graph;  // 0 unless the engine's node is known
  std::uint32_t node;
};

Origin current_origin();
// The phase that any thread entered last and is still in. It is for work that an engine leaves to
// helper threads.
Id latest_phase();

// Counts the operations that this thread sent to a GPU, and whose device times will be recorded. An
// engine's hook that sees the count stand still knows that the device's work goes unobserved.
void count_timed_operation();
std::uint64_t timed_operations();

// For engines' hooks. Both last until the thread enters or leaves a hooked call that belongs to a
// phase.
void set_step(NameId step);
void set_node(std::uint64_t graph, std::uint32_t node);

}  // namespace lmprof::probe
