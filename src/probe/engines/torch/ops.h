// Times PyTorch's ops through the callbacks that its own profiler uses.
#pragma once

#include <cstdint>

#include "probe/engines/torch/inputs.h"

namespace lmprof::probe::torch {

// Once, after libtorch has been loaded. False if it lacks the functions.
bool observe_ops();

// Whether this thread calls observers. Python can switch that, but not ask.
bool has_observers_on();

// Until this is called with null ones, the thread's ops are not recorded, but learnt from.
void learn_from(KnownTensors tensors);

// Ops on threads that are in no phase belong to this one, until it is set to none.
void set_phase_of_helpers(std::uint32_t phase);

// Where Python stores the module whose ops this thread runs: a NameId, above the layer's 32 bits.
// 0 for none.
std::uint64_t* module_cell();

}  // namespace lmprof::probe::torch
