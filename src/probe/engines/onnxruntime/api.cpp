// Fetches the C API's table from each loaded copy of ONNX Runtime, and saves its functions as they
// are before hooking.
#include "probe/engines/onnxruntime/api.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <span>

#include "probe/runtime/atomics.h"
#include "probe/runtime/numbers.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::onnxruntime {
namespace {

constexpr std::uint32_t kOldestRelease = 16;  // the first that has Entry::kRunAsync

struct ApiBase {
  void* const* (*get_api)(std::uint32_t version);
  const char* (*get_version_string)();
};

constinit std::array<Api, 8> copies{};
std::atomic<std::size_t> copy_count = 0;
std::atomic_flag is_adding;

Entry last_entry_of(long release) {
  return release >= 25 ? Entry::kRunOptionsDisableProfiling : Entry::kRunAsync;
}

// The version is compared too, since another release may be loaded at the address of one that was
// unloaded.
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
  if (table != nullptr) {
    const SpinLock lock(is_adding);
    if (const Api* api = add_copy(table, intern(version), release)) return api;
  }
  note_formatted(
      "lmprof doesn't know the interface of ONNX Runtime %.32s, so its runs and nodes "
      "were not observed. It knows the releases 1.x from 1.%u.",
      version.data(), kOldestRelease);
  return nullptr;
}

const Api& api_with(Entry entry, void* function) {
  std::size_t copy = copy_count - 1;
  while (copy > 0 && copies[copy][entry] != function) --copy;
  return copies[copy];
}

}  // namespace lmprof::probe::onnxruntime
