// Fills in a new session's header, and reads names from its table without trusting that memory.
#include "record/session/session_memory.h"

#include <cerrno>
#include <csignal>
#include <cstring>

namespace lmprof::record {

void SessionMemory::set_up(void* start, abi::Level level, const ProbeClock& clock) {
  start_ = static_cast<char*>(start);
  abi::SessionHeader& session = header();
  session.magic = abi::kSessionMagic;
  session.version = abi::kSessionVersion;
  session.clock = clock.source();
  session.ticks_per_ms = clock.ticks_per_ms();
  session.stamp_ns = static_cast<float>(clock.stamp_cost_ns());
  session.hooks = level;
  session.level = level;
  session.last_id = kProbeClockId;
  session.name_bytes = sizeof(std::uint32_t);  // so that no name has id 0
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
