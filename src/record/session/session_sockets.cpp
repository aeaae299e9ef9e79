// Listens on two Unix sockets, and sends the session's descriptor to whoever gives the password.
#include "record/session/session_sockets.h"

#include <sys/stat.h>

namespace lmprof::record {

SessionSockets::SessionSockets(const abi::SessionKey& key, int memory)
    : key_(key), memory_(memory) {
  for (const abi::SocketKind kind : abi::kSocketKinds) {
    posix::Descriptor listener(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const sockaddr_un address = abi::socket_address(key, kind);
    if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0)
      continue;
    // Other users need access only if the command runs as root, since only root can become another
    // user.
    if (kind == abi::SocketKind::kFile) chmod(address.sun_path, geteuid() == 0 ? 0666 : 0600);
    sockets_.push_back(std::move(listener));
  }
}

SessionSockets::~SessionSockets() { unlink(abi::socket_path(key_.socket).data()); }

std::vector<int> SessionSockets::descriptors() const {
  std::vector<int> numbers;
  numbers.reserve(sockets_.size());
  for (const posix::Descriptor& listener : sockets_) numbers.push_back(listener.get());
  return numbers;
}

void SessionSockets::answer() const {
  // Bounded, so that a stranger's flood can't keep the rings from being drained.
  constexpr int kMaxAtOnce = 64;
  for (const posix::Descriptor& listener : sockets_) {
    for (int count = 0; count < kMaxAtOnce; ++count) {
      abi::DescriptorMessage request;
      const posix::Descriptor asker(request.receive(listener.get()));
      if (!asker.is_open()) break;
      if (request.number() == key_.password) abi::DescriptorMessage().send(asker.get(), memory_);
    }
  }
}

}  // namespace lmprof::record
