#include "probe/engines/onnxruntime/api.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "probe/runtime/numbers.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxruntime {
namespace {

constexpr std::uint32_t kOldestRelease = 14;

struct ApiBase {
  void* const* (*get_api)(std::uint32_t version);
  const char* (*get_version_string)();
};

constinit std::array<Api, 8> copies{};
std::atomic<std::size_t> copy_count = 0;
std::atomic_flag is_adding;

Entry last_entry_of(long release) {
  if (release >= 25) return Entry::kRunOptionsDisableProfiling;
  return release >= 16 ? Entry::kRunAsync : Entry::kMemoryInfoGetDeviceType;
}

// A library that is loaded again may lie where it lay before, with other functions.
const Api* add_copy(void* const* table, NameId version, long release) {
  for (const Api& api : std::span(copies.data(), copy_count)) {
    if (api.table == table && api.version == version) return &api;
  }
  if (copy_count == copies.size()) return nullptr;
  Api& api = copies[copy_count];
  api.table = table;
  api.version = version;
  std::copy_n(table, static_cast<std::size_t>(last_entry_of(release)) + 1, api.functions.begin());
  ++copy_count;
  return &api;
}

}  // namespace

const Api* api_from(void* get_api_base) {
  const ApiBase& base = *reinterpret_cast<const ApiBase* (*)()>(get_api_base)();
  const std::string_view version = base.get_version_string();
  const long release = version.starts_with("1.") ? read_number<long>(&version[2]) : 0;
  // Asking for a table that the library lacks would make it print an error.
  void* const* table = release >= kOldestRelease ? base.get_api(kOldestRelease) : nullptr;
  const Api* api = nullptr;
  if (table != nullptr) {
    while (is_adding.test_and_set()) sched_yield();
    api = add_copy(table, intern(version), release);
    is_adding.clear();
  }
  if (api != nullptr) return api;
  std::array<char, 256> text{};
  std::snprintf(text.data(), text.size(),
                "lmprof doesn't know the interface of ONNX Runtime %.32s, so its runs and nodes "
                "were not observed. It knows the releases 1.x from 1.%u.",
                version.data(), kOldestRelease);
  note(text.data());
  return nullptr;
}

const Api& api_with(Entry entry, void* function) {
  std::size_t copy = copy_count - 1;
  while (copy > 0 && copies[copy][entry] != function) --copy;
  return copies[copy];
}

}  // namespace lmprof::probe::onnxruntime
