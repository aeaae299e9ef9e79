// A session's memory as the side that drains it sees it, wherever that memory lies.
#pragma once

#include <span>
#include <string_view>

#include "abi/session.h"
#include "record/probe_clock.h"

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
  // Only of a ring that a thread has claimed. At null if it has no memory.
  virtual std::span<abi::Word> ring_words(std::size_t index) const = 0;
  // What this process calls a thread of the ring's owner, which knows it by its `own` ids.
  virtual ThreadIds ids_of(std::size_t /*ring*/, ThreadIds own) const { return own; }
  virtual bool has_ended(int pid) const;
  // Empty for an id that leads nowhere.
  std::string_view name(abi::NameId id) const;

 protected:
  // `start` holds zeros, and has room for the header and the name table.
  void set_up(void* start, abi::Level level, const ProbeClock& clock);

 private:
  char* start_ = nullptr;
};

}  // namespace lmprof::record
