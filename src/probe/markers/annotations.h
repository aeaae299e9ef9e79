// Lets the probe record annotations that a program has for other profilers: Intel's ITT, NVIDIA's
// NVTX and Android's ATrace.
#pragma once

#include <cstdint>

#include "probe/hooks/hook.h"

namespace lmprof::probe::markers {

namespace itt {
struct Globals;
// Called by each copy of ITT's static library in the program. Points its functions at the probe, or
// switches them off if nothing is recorded.
void collect(Globals& globals, int groups, bool is_recording);
}  // namespace itt

namespace nvtx {
using GetExportTable = const void* (*)(std::uint32_t id);
// The same for one copy of NVTX's headers. False if its export tables are not of a known layout.
bool collect(GetExportTable get_table);
}  // namespace nvtx

extern const HookTable kATraceHooks;

}  // namespace lmprof::probe::markers
