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

// For an engine whose own tasks are its ops. A task's name stays valid, at the same address.
struct TaskReader {
  void (*begin)(const char* name);
  void (*end)();
};
struct Domain;
// Gives a domain's tasks to the reader, and no longer records them as markers. Null if there is no
// room for the domain's name.
Domain* divert_domain(const char* name, const TaskReader& reader);
// While a domain is off, the program makes no calls for its tasks. `domain` may be null.
void switch_domain(Domain* domain, bool is_on);
// Null unless the address is one of the handles that the probe gave the program for its names.
const char* text_of_handle(const void* address);
}  // namespace itt

namespace nvtx {
using GetExportTable = const void* (*)(std::uint32_t id);
// The same for one copy of NVTX's headers. False if its export tables are not of a known layout.
bool collect(GetExportTable get_table);
}  // namespace nvtx

extern const HookTable kATraceHooks;

}  // namespace lmprof::probe::markers
