// Tells whether modules have been loaded or unloaded since the last look. Most loaders count both,
// but Android's does so only from release 11 on.
#pragma once

#include <link.h>

#include "probe/hooks/hook.h"

namespace lmprof::probe {

// Each changes when the list of modules has changed in that way. They mean nothing else.
struct LoaderCounters {
  unsigned long long loads = 0;
  unsigned long long unloads = 0;
};

// From the arguments of a callback of dl_iterate_phdr.
LoaderCounters counters_in(const dl_phdr_info& info, std::size_t info_bytes);
LoaderCounters read_loader_counters();

// How many of the last of `count` modules may be new since the counter of loads was `earlier`.
std::size_t most_loaded_since(unsigned long long earlier, const LoaderCounters& now,
                              std::size_t count);

// The hook on dlclose, for a loader that doesn't count.
extern const HookTable kUnloadHooks;

}  // namespace lmprof::probe
