// Runs one of the programs that hold lmprof's HTTP, with a socket as its standard input.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "posix/descriptor.h"

namespace lmprof::live {

// No value if the other end was closed before a whole line came.
std::optional<std::string> read_line(int socket);

class HostProgram {
 public:
  // `words` start with the program's name, and `flag` is the one that it serves. Throws
  // std::runtime_error.
  HostProgram(const std::filesystem::path& installation, std::vector<std::string> words,
              std::string flag);
  // Closes the socket, and waits for the program to exit.
  ~HostProgram();

  int socket() const { return channel_.ours.get(); }
  // Throws std::runtime_error if the program has ended without one.
  std::string first_line() const;

 private:
  std::string path_;
  std::string flag_;
  posix::Channel channel_;
  pid_t pid_ = 0;
};

}  // namespace lmprof::live
