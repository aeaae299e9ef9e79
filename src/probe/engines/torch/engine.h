// Support for PyTorch. Its ops come from callbacks that the probe registers when Python imports
// torch, or else from PyTorch's ITT and NVTX ranges.
#pragma once

#include "probe/engines/engine.h"
#include "probe/engines/torch/echoes.h"
#include "probe/markers/held_ranges.h"
#include "probe/markers/op_descriptions.h"

namespace lmprof::probe::torch {

void* find_python_function(std::string_view name);
void stop_observing();

inline constexpr Engine kEngine{.start = [] { markers::offer_pushed_ranges_to(begin_if_echo); },
                                .find_python_function = find_python_function,
                                .arrive = markers::forget_op_descriptions,
                                .leave = stop_observing};

}  // namespace lmprof::probe::torch
