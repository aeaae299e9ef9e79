// Stands in for the probe's runtime inside a collector (a separate library, such as the Vulkan
// layer), by forwarding each call to the preloaded probe.
#include "probe/runtime/bridge.h"

#include <dlfcn.h>

#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

const CollectorApi* api = nullptr;

const CollectorApi* connect() {
  using Find = const CollectorApi* (*)(std::uint32_t);
  const auto find = reinterpret_cast<Find>(dlsym(RTLD_DEFAULT, kCollectorApiSymbol));
  if (find == nullptr) dlerror();
  api = find != nullptr ? find(abi::kSessionVersion) : nullptr;
  if (api != nullptr) {
    detail::header = api->session;
    detail::untouched = api->untouched;
    detail::clock_source = api->session->clock;
  }
  return api;
}

}  // namespace

const CollectorApi* connect_to_probe() {
  static const CollectorApi* const connected = connect();
  return connected;
}

abi::RingWriter* thread_ring() { return api->thread_ring(); }
NameId intern(std::string_view text) { return api->intern(text); }
Origin current_origin() { return api->current_origin(); }
Id latest_phase() { return api->latest_phase(); }
void count_timed_operation() { api->count_timed_operation(); }

}  // namespace lmprof::probe
