// Records the CPU features of a ggml build, from ggml_cpu_has_*, and the number of usable CPUs.
#include "probe/engines/ggml/build_facts.h"

#include <sched.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "facts/facts.h"
#include "probe/hooks/renamed_ggml.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {

// Uses the same names as the property device.cpu_features, so that the two can be compared.
void record_cpu_features(Id context, const Module& cpu) {
  constexpr std::array kFeatures = {"sse3", "avx",     "avx2",       "avx512",
                                    "neon", "dotprod", "matmul_int8"};
  std::array<char, 128> list{};
  for (const char* feature : kFeatures) {
    std::array<char, 64> symbol{};
    std::snprintf(symbol.data(), symbol.size(), "ggml_cpu_has_%s", feature);
    int (*has)() = nullptr;
    if (!bind_ggml(cpu, symbol.data(), has) || has() == 0) continue;
    const std::size_t used = std::strlen(list.data());
    std::snprintf(list.data() + used, list.size() - used, used > 0 ? " %s" : "%s", feature);
  }
  const bool is_known = find_ggml(cpu, "ggml_cpu_has_avx2") != nullptr;
  set_property(context, facts::kBuiltForFeatures,
               is_known && list[0] == '\0' ? "none" : list.data());
}

// The command may have fewer CPUs than the recorder, as under taskset. If OpenMP binds threads to
// CPUs, this thread's affinity is not the process's, and nothing is recorded.
void record_usable_cpus(Id context) {
  const KeepErrno keep_errno;
  for (const char* binding : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}) {
    if (std::getenv(binding) != nullptr) return;
  }
  if (cpu_set_t usable; sched_getaffinity(0, sizeof(usable), &usable) == 0)
    set_property(context, facts::kCpusOfEngine, CPU_COUNT(&usable));
}

}  // namespace lmprof::probe::ggml
