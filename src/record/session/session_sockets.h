// Hands the session's memory to processes that can't open it by its path: see abi/locator.h.
#pragma once

#include <vector>

#include "abi/locator.h"
#include "posix/descriptor.h"

namespace lmprof::record {

class SessionSockets {
 public:
  // A socket that the system refuses is left out. `memory` is the session's descriptor, and must
  // stay open while this lives.
  SessionSockets(const abi::SessionKey& key, int memory);
  SessionSockets(const SessionSockets&) = delete;
  SessionSockets& operator=(const SessionSockets&) = delete;
  ~SessionSockets();

  // The sockets, for poll. One becomes readable when a process asks for the memory.
  std::vector<int> descriptors() const;
  // Answers the requests that have come, without blocking.
  void answer() const;

 private:
  abi::SessionKey key_;
  int memory_;
  std::vector<posix::Descriptor> sockets_;
};

}  // namespace lmprof::record
