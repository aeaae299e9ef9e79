// Fills in a new session's header, and reads names from its table without trusting that memory.
#include "record/session/session_memory.h"

#include <cerrno>
#include <csignal>
#include <cstring>

namespace lmprof::record {

void SessionMemory::set_up(void* start, abi::Level level, const ProbeClock& clock) {
  start_ = static_cast<char*>(start);
  abi::SessionHeader& session = header();
  if (session.magic == abi::kSessionMagic) {
    drop_earlier_recording();
  } else {
    session.last_id = kProbeClockId;
    session.name_bytes = sizeof(std::uint32_t);  // so that no name has id 0
  }
  session.magic = abi::kSessionMagic;
  session.version = abi::kSessionVersion;
  session.clock = clock.source();
  session.ticks_per_ms = clock.ticks_per_ms();
  session.stamp_ns = static_cast<float>(clock.stamp_cost_ns());
  session.hooks = level;
  session.level = level;
}

// The order matters, since a thread may still be in a hook. Whatever it writes for the new
// generation of graphs must follow its ThreadRecord, and that must not be dropped.
void SessionMemory::drop_earlier_recording() {
  abi::SessionHeader& session = header();
  for (abi::RingControl& ring : session.rings) {
    if (ring.owner == 0) continue;
    ring.tail = ring.head.load();
    ring.lost_kernels = ring.lost_records = 0;
    ring.open_markers = 0;
  }
  ++session.recording;
  ++session.graph_generation;
  last_earlier_id_ = session.last_id;
  session.processes = session.engine_processes = 0;
  session.lost_names = session.lost_without_ring = 0;
  for (std::atomic<std::uint64_t>& count : session.dropped_markers) count = 0;
  session.scratch_folder = {};
}

bool SessionMemory::has_ended(int pid) const { return kill(pid, 0) != 0 && errno == ESRCH; }

std::string_view SessionMemory::name(abi::NameId id) const {
  std::uint32_t length = 0;
  const std::size_t text = std::size_t{id} + sizeof(length);
  if (id == 0 || text > abi::kNameTableBytes) return {};
  const char* table = start_ + abi::kHeaderBytes;
  std::memcpy(&length, table + id, sizeof(length));
  if (length > abi::kMaxNameBytes || text + length > abi::kNameTableBytes) return {};
  return {table + text, length};
}

}  // namespace lmprof::record
