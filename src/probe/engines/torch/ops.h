// Times PyTorch's ops through the callbacks that its own profiler uses.
#pragma once

#include <cstdint>

#include "probe/engines/torch/inputs.h"
#include "probe/markers/marker.h"
#include "probe/runtime/names.h"

namespace lmprof::probe::torch {

inline constinit StaticName backend{"PyTorch"};

// Registers the callbacks. Call it once, after libtorch has been loaded. False if libtorch lacks
// the functions for that.
bool observe_ops();

// Whether PyTorch calls observers on this thread. Python can switch that, but has no way to read
// it.
bool has_observers_on();

// Uses this thread's ops to learn the layout of tensors (see inputs.h), and leaves them unrecorded,
// until it is called again with null tensors.
void learn_from(KnownTensors tensors);

// Assigns the ops of threads that are in no phase to `phase`, until it is called with 0.
void set_phase_of_helpers(std::uint32_t phase);

// The word in which Python stores the module that this thread is running. It has the module's
// NameId in its upper 32 bits and the layer in its lower ones, or 0 for no module.
std::uint64_t* module_cell();

// For a release whose ops can't be observed: records a module without submodules as one op.
// `module` is coded as in module_cell, and `kind` is the name of its class.
void begin_module_as_op(markers::Marker* marker, std::uint64_t module, NameId kind);

}  // namespace lmprof::probe::torch
