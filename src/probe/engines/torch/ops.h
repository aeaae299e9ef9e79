// Times PyTorch's ops through the callbacks that its own profiler uses.
#pragma once

#include <cstdint>

#include "probe/engines/torch/inputs.h"
#include "probe/markers/marker.h"
#include "probe/runtime/names.h"

namespace lmprof::probe::torch {

inline constinit StaticName backend{"PyTorch"};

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

// Where the ops can't be observed, an innermost module stands for its own. `module` is as in that
// cell, and `kind` the name of its class.
void begin_module_as_op(markers::Marker* marker, std::uint64_t module, NameId kind);

}  // namespace lmprof::probe::torch
