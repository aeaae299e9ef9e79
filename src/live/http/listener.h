// Opens the socket that the metrics server listens on. cpp-httplib could open one, but it would
// share a port that is in use, and it hides the cause of an error.
#pragma once

#include <string>

#include "posix/descriptor.h"

namespace lmprof::live::http {

struct Listener {
  posix::Descriptor socket;
  std::string address;  // HOST:PORT as written in a URL, with the port that was bound
};

// Takes PORT, :PORT, HOST:PORT or [IPV6]:PORT. Throws std::runtime_error with the cause and the
// fix.
Listener listen_on(const std::string& address);

}  // namespace lmprof::live::http
