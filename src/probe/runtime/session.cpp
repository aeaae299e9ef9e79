// Connects this process to a session (the memory shared with the recorder) once that is mapped.
#include "probe/runtime/session.h"

#include "probe/runtime/thread_ring.h"

namespace lmprof::probe {
namespace {

MapRing ring_mapper = nullptr;

}  // namespace

bool adopt_session(abi::SessionHeader& header, MapRing map) {
  if (!start_thread_rings()) return false;
  ring_mapper = map;
  detail::header = &header;
  detail::clock_source = header.clock;
  header.processes.fetch_add(1, std::memory_order_relaxed);
  return true;
}

void* map_session_ring(std::size_t index, std::size_t bytes) { return ring_mapper(index, bytes); }

}  // namespace lmprof::probe
