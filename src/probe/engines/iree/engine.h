// Support for IREE, and for shortfin on top of it. The runtime exports no functions to hook. So
// Python wrappers report the calls to a model, and dispatches are timed by patching the executables
// that the runtime loads.
#pragma once

#include "probe/engines/engine.h"

namespace lmprof::probe::iree {

void* find_python_function(std::string_view name);

inline constexpr Engine kEngine{.find_python_function = find_python_function,
                                .submits_from_helpers_as = "IREE"};

}  // namespace lmprof::probe::iree
