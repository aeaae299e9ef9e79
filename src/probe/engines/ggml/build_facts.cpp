#include "probe/engines/ggml/build_facts.h"

#include <dirent.h>
#include <sched.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "probe/runtime/keep_errno.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {

PackageName find_package(const char* file, const PackageRecords& records) {
  const KeepErrno keep_errno;
  PackageName name{};
  const char* slash = std::strrchr(file, '/');
  if (slash == nullptr) return name;
  std::array<char, PATH_MAX> path;
  std::snprintf(path.data(), path.size(), "%.*s/%s", static_cast<int>(slash - file), file,
                records.folder);
  DIR* folder = opendir(path.data());
  if (folder == nullptr) return name;
  while (const dirent* entry = readdir(folder)) {
    if (!std::string_view(entry->d_name).starts_with(records.prefix)) continue;
    const char* version = entry->d_name + records.prefix.size();
    std::size_t length = std::strspn(version, "0123456789.");
    if (length > 0 && version[length - 1] == '.') --length;
    if (length == 0) continue;
    std::snprintf(name.data(), name.size(), "%s %.*s", records.label, static_cast<int>(length),
                  version);
  }
  closedir(folder);
  return name;
}

// As device.cpu_features names them.
void record_cpu_features(Id context, const Module& cpu) {
  constexpr std::array kFeatures = {"sse3", "avx",     "avx2",       "avx512",
                                    "neon", "dotprod", "matmul_int8"};
  std::array<char, 128> list{};
  for (const char* feature : kFeatures) {
    std::array<char, 64> symbol{};
    std::snprintf(symbol.data(), symbol.size(), "ggml_cpu_has_%s", feature);
    int (*has)() = nullptr;
    if (!bind(cpu, symbol.data(), has) || has() == 0) continue;
    const std::size_t used = std::strlen(list.data());
    std::snprintf(list.data() + used, list.size() - used, used > 0 ? " %s" : "%s", feature);
  }
  const bool is_known = cpu.find("ggml_cpu_has_avx2") != nullptr;
  set_property(context, "engine.cpu_features", is_known && list[0] == '\0' ? "none" : list.data());
}

// The command may have narrowed them, as taskset does. But where OpenMP binds threads, this
// thread's are not the process's.
void record_usable_cpus(Id context) {
  const KeepErrno keep_errno;
  for (const char* binding : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}) {
    if (std::getenv(binding) != nullptr) return;
  }
  if (cpu_set_t usable; sched_getaffinity(0, sizeof(usable), &usable) == 0)
    set_property(context, "settings.usable_cpus", CPU_COUNT(&usable));
}

}  // namespace lmprof::probe::ggml
