// The probe as the tool behind the annotations of other profilers.
#pragma once

#include <cstdint>

#include "probe/hooks/hook.h"

namespace lmprof::probe::markers {

namespace itt {
struct Globals;
// Points the functions of one copy of ITT's static part at the probe, or at nothing.
void collect(Globals& globals, int groups, bool is_recording);
}  // namespace itt

namespace nvtx {
using GetExportTable = const void* (*)(std::uint32_t id);
// The same for one copy of NVTX's headers. False if it is of a kind that isn't known.
bool collect(GetExportTable get_table);
}  // namespace nvtx

extern const HookTable kATraceHooks;

}  // namespace lmprof::probe::markers
