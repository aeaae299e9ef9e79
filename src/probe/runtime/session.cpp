#include "probe/runtime/session.h"

#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

MapRange map_range = nullptr;

}  // namespace

bool adopt_session(abi::SessionHeader& header, MapRange map) {
  if (!start_thread_rings()) return false;
  map_range = map;
  detail::header = &header;
  detail::clock_source = header.clock;
  header.processes.fetch_add(1, std::memory_order_relaxed);
  return true;
}

void* map_session_range(std::size_t offset, std::size_t bytes) { return map_range(offset, bytes); }

}  // namespace lmprof::probe
