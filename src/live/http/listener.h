// A listening socket. cpp-httplib's own would share a port that is in use, and hides its errors.
#pragma once

#include <string>

#include "posix/descriptor.h"

namespace lmprof::live::http {

struct Listener {
  posix::Descriptor socket;
  std::string address;  // as it goes into a URL, with the port that it got
};

// Takes PORT, :PORT, HOST:PORT or [IPV6]:PORT. Throws std::runtime_error with the cause and the
// fix.
Listener listen_on(const std::string& address);

}  // namespace lmprof::live::http
