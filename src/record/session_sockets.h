// Hands the session's memory to processes that can't open it by its path: see abi/locator.h.
#pragma once

#include <vector>

#include "abi/locator.h"
#include "record/file_descriptor.h"

namespace lmprof::record {

class SessionSockets {
 public:
  // Goes without a socket that the system refuses. `memory` must outlive this.
  SessionSockets(const abi::SessionKey& key, int memory);
  SessionSockets(const SessionSockets&) = delete;
  SessionSockets& operator=(const SessionSockets&) = delete;
  ~SessionSockets();

  // One of these is readable while a process waits.
  std::vector<int> descriptors() const;
  // Never waits.
  void answer() const;

 private:
  abi::SessionKey key_;
  int memory_;
  std::vector<FileDescriptor> sockets_;
};

}  // namespace lmprof::record
