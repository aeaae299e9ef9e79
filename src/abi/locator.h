// How a recorded process finds the session's shared memory. The variable kSessionVariable holds
// "file:<inode>:<socket>:<password>:<proof>:<path>", or "sysv:<id>" for System V memory.
//
// A process normally opens <path>, which is the recorder's descriptor in /proc. One that runs as
// another user, or in a container, can't do that. It asks the recorder for the descriptor at one of
// two Unix sockets: an abstract one, if it shares the recorder's network namespace, or a file, if
// it shares /tmp.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "abi/protocol.h"

namespace lmprof::abi {

// Random numbers that only the command's processes are told.
struct SessionKey {
  std::uint64_t socket;    // names the sockets, which anyone can see; 0 if there are none
  std::uint64_t password;  // shows the recorder that the asker is one of those processes
  // Is also in the session's header, so the asker can tell that the real recorder answered.
  std::uint64_t proof;
};

enum class SocketKind { kAbstract, kFile };
inline constexpr std::array kSocketKinds = {SocketKind::kAbstract, SocketKind::kFile};

inline sockaddr_un socket_address(const SessionKey& key, SocketKind kind) {
  sockaddr_un address{.sun_family = AF_UNIX};
  // An abstract name starts with a zero byte.
  const auto path = socket_path(key.socket);
  std::memcpy(address.sun_path + (kind == SocketKind::kAbstract ? 1 : 0), path.data(), path.size());
  return address;
}

// A message of one number and one file descriptor. A process's request holds the password, and a
// socket to answer on. The recorder's answer holds the descriptor of the session's memory.
class DescriptorMessage {
 public:
  explicit DescriptorMessage(std::uint64_t number = 0) : number_(number) {}
  DescriptorMessage(const DescriptorMessage&) = delete;
  DescriptorMessage& operator=(const DescriptorMessage&) = delete;

  std::uint64_t number() const { return number_; }

  // A request gives its address in `to`, and waits if the socket is full. An answer never waits.
  bool send(int socket, int descriptor, sockaddr_un* to = nullptr) {
    message_.msg_name = to;
    message_.msg_namelen = to != nullptr ? sizeof(*to) : 0;
    cmsghdr* rights = CMSG_FIRSTHDR(&message_);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = kRightsBytes;
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof(descriptor));
    return sendmsg(socket, &message_, MSG_NOSIGNAL | (to != nullptr ? 0 : MSG_DONTWAIT)) > 0;
  }

  // Gives the descriptor, or -1.
  int receive(int socket) {
    message_.msg_controllen = kRightsBytes;  // so the kernel closes any further descriptor
    if (recvmsg(socket, &message_, MSG_CMSG_CLOEXEC) < 0) return -1;
    const cmsghdr* rights = CMSG_FIRSTHDR(&message_);
    int descriptor = -1;
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == kRightsBytes)
      std::memcpy(&descriptor, CMSG_DATA(rights), sizeof(descriptor));
    return descriptor;
  }

 private:
  static constexpr std::size_t kRightsBytes = CMSG_LEN(sizeof(int));

  std::uint64_t number_;
  iovec text_{&number_, sizeof(number_)};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
  msghdr message_{.msg_iov = &text_,
                  .msg_iovlen = 1,
                  .msg_control = control_.data(),
                  .msg_controllen = CMSG_SPACE(sizeof(int))};
};

}  // namespace lmprof::abi
