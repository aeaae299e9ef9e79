// A file descriptor that is closed with its owner, and that no command inherits.
#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

namespace lmprof::posix {

class Descriptor {
 public:
  Descriptor() = default;
  // Takes a call's result, and throws std::system_error with `failure` if that is an error.
  Descriptor(int number, const char* failure) {
    if (number < 0) throw std::system_error(errno, std::generic_category(), failure);
    // Never in the place of a standard stream that lmprof was started without.
    number_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int error = errno;
    close(number);
    if (number_ < 0) throw std::system_error(error, std::generic_category(), failure);
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_ = -1;
};

// Two connected sockets.
struct Channel {
  Channel() {
    std::array<int, 2> ends{-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
    ours = Descriptor(ends[0], "can't make a socket pair");
    theirs = Descriptor(ends[1], "can't make a socket pair");
  }

  Descriptor ours;
  Descriptor theirs;
};

inline void send_byte(int socket) { send(socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT); }

// False if the other end was closed instead.
inline bool await_byte(int socket) {
  for (char byte = 0;;) {
    const ssize_t count = read(socket, &byte, 1);
    if (count >= 0 || errno != EINTR) return count == 1;
  }
}

}  // namespace lmprof::posix
