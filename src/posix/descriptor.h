// File descriptors, pipes and socket pairs that close themselves, and that no child inherits.
#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <system_error>
#include <utility>

namespace lmprof::posix {

class Descriptor {
 public:
  Descriptor() = default;
  // Takes the result of a call that was given O_CLOEXEC. If the call failed, is_open() is false.
  explicit Descriptor(int number) : number_(number) {}
  // Takes the result of any call, and throws std::system_error with `failure` if the call failed.
  Descriptor(int number, const char* failure) {
    if (number < 0) throw std::system_error(errno, std::generic_category(), failure);
    // Moved above 2, so that it can't take the number of a standard stream that is closed.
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
    if (is_open()) close(number_);
  }

  int get() const { return number_; }
  bool is_open() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// Held while forking, and on macOS while making a pipe. macOS lacks pipe2, so a fork in another
// thread could otherwise inherit a pipe before FD_CLOEXEC is set on it.
inline std::mutex making_pipes;

// If the pipe can't be made, neither end is open and errno says why.
struct Pipe {
  static Pipe open() {
    std::array<int, 2> ends{-1, -1};
#if defined(__APPLE__)
    const std::lock_guard lock(making_pipes);
    if (pipe(ends.data()) != 0) return {};
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
#else
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
#endif
    return {Descriptor(ends[0]), Descriptor(ends[1])};
  }

  bool is_open() const { return read_end.is_open(); }

  Descriptor read_end;
  Descriptor write_end;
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

// Waits for a byte. False if the other end was closed instead.
inline bool await_byte(int socket) {
  for (char byte = 0;;) {
    const ssize_t count = read(socket, &byte, 1);
    if (count >= 0 || errno != EINTR) return count == 1;
  }
}

}  // namespace lmprof::posix
