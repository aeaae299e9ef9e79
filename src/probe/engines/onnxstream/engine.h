// OnnxStream is linked statically and exports nothing, so it is followed by what it prints, and by
// its calls to the C library. Those hooks are installed only in its own programs.
#pragma once

#include "probe/engines/engine.h"

namespace lmprof::probe::onnxstream {

extern const HookTable kLibcHooks;
inline constexpr std::array kHookTables = {&kLibcHooks};

// If this program is OnnxStream, starts timing the allocator. An op's time in the allocator is
// shown separately, with or without --allocations.
void time_allocator_if_running();

inline constexpr Engine kEngine{.hooks = kHookTables, .start = time_allocator_if_running};

}  // namespace lmprof::probe::onnxstream
