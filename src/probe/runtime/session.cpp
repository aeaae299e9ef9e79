// Connects this process to a session (the memory shared with the recorder) once that is mapped.
#include "probe/runtime/session.h"

#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

MapRing map_ring = nullptr;

}  // namespace

bool adopt_session(abi::SessionHeader& header, MapRing map) {
  if (!start_thread_rings()) return false;
  map_ring = map;
  detail::header = &header;
  detail::clock_source = header.clock;
  header.processes.fetch_add(1, std::memory_order_relaxed);
  return true;
}

void* map_session_ring(std::size_t index, std::size_t bytes) { return map_ring(index, bytes); }

}  // namespace lmprof::probe
