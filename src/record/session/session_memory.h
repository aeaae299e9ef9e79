// The session's memory (abi/session.h), as the code that drains the rings sees it. The recorder
// shares that memory with other processes (SharedSession), and liblmprof.a keeps it private
// (embedded::PrivateSession).
#pragma once

#include <span>
#include <string_view>

#include "abi/session.h"
#include "record/common/probe_clock.h"

namespace lmprof::record {

struct ThreadIds {
  int pid;
  int tid;
};

class SessionMemory {
 public:
  SessionMemory() = default;
  SessionMemory(const SessionMemory&) = delete;
  SessionMemory& operator=(const SessionMemory&) = delete;
  virtual ~SessionMemory() = default;

  abi::SessionHeader& header() const { return *reinterpret_cast<abi::SessionHeader*>(start_); }
  // The words of a ring that a thread has claimed. The span's data() is null if the ring can't be
  // mapped.
  virtual std::span<abi::Word> ring_words(std::size_t index) const = 0;
  // Translates the ids that the ring's owner knows a thread by into this process's. They differ if
  // the owner is in a container.
  virtual ThreadIds ids_of(std::size_t /*ring*/, ThreadIds own) const { return own; }
  virtual bool has_ended(int pid) const;
  // The text of a name in the name table. Empty for an invalid id.
  std::string_view name(abi::NameId id) const;

  // Ids up to this one were given out under an earlier recorder. Zero if there was none.
  abi::Id last_earlier_id() const { return last_earlier_id_; }

 protected:
  // Fills in the header. The memory at `start` must hold the header and the name table, either
  // zeroed or as an earlier recorder left them.
  void set_up(void* start, abi::Level level, const ProbeClock& clock);

 private:
  void drop_earlier_recording();

  abi::Id last_earlier_id_ = 0;
  char* start_ = nullptr;
};

}  // namespace lmprof::record
