// Reads the loader's counters. Where it has none, a hash of the list of modules stands in for both.
#include "probe/hooks/loader_counters.h"

#include "probe/runtime/hash.h"

namespace lmprof::probe {
namespace {

// A library that is closed and opened again often gets the same address, so the hash needs this
// too.
constinit std::atomic<std::uint64_t> closed_libraries = 0;

bool has_counters(std::size_t info_bytes) {
  return info_bytes >= offsetof(dl_phdr_info, dlpi_subs) + sizeof(dl_phdr_info::dlpi_subs);
}

// Calls visit(info, info_bytes) for the first module, with the loader's lock held.
template <class Visit>
void with_first_module(Visit visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t bytes, void* data) {
        (*static_cast<Visit*>(data))(*info, bytes);
        return 1;
      },
      &visit);
}

bool lacks_counters() {
  bool lacks = false;
  with_first_module([&](const dl_phdr_info&, std::size_t bytes) { lacks = !has_counters(bytes); });
  return lacks;
}

// Bionic's dlclose takes the lock that dl_iterate_phdr holds. So no other thread can see the
// library gone, or loaded again, before it is counted.
int on_dlclose(int (*real)(void*), void* handle) {
  int result = 0;
  with_first_module([&](const dl_phdr_info&, std::size_t) {
    result = real(handle);
    ++closed_libraries;
  });
  return result;
}

constexpr auto kUnloadTable = [] {
  std::array hooks = {host_hook<on_dlclose>("dlclose")};
  hooks[0].is_wanted = lacks_counters;
  return hooks;
}();

}  // namespace

constinit const HookTable kUnloadHooks = kUnloadTable;

LoaderCounters counters_in(const dl_phdr_info& info, std::size_t info_bytes) {
  if (has_counters(info_bytes)) return {info.dlpi_adds, info.dlpi_subs};
  std::uint64_t hash = closed_libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* data) {
        auto& so_far = *static_cast<std::uint64_t*>(data);
        so_far = mix(so_far, module->dlpi_addr);
        return 0;
      },
      &hash);
  return {hash, hash};
}

// glibc counts each module, and adds it at the end of the list. musl counts calls of dlopen, and
// Bionic may have no count.
std::size_t most_loaded_since([[maybe_unused]] unsigned long long earlier,
                              [[maybe_unused]] const LoaderCounters& now, std::size_t count) {
#if defined(__GLIBC__)
  if (now.loads - earlier < count) return now.loads - earlier;
#endif
  return count;
}

LoaderCounters read_loader_counters() {
  LoaderCounters counters;
  with_first_module(
      [&](const dl_phdr_info& info, std::size_t bytes) { counters = counters_in(info, bytes); });
  return counters;
}

}  // namespace lmprof::probe
