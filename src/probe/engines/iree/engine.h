// IREE's runtime exports nothing. Python tells of the calls to a model, for shortfin too, and their
// dispatches are timed in the executables that the runtime loads.
#pragma once

#include "probe/engines/engine.h"

namespace lmprof::probe::iree {

void* find_python_function(std::string_view name);

inline constexpr Engine kEngine{.find_python_function = find_python_function,
                                .submits_from_helpers_as = "IREE"};

}  // namespace lmprof::probe::iree
