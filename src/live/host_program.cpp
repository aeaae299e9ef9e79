// Spawns a program from the installation's host folder, and says how to repair one that won't run.
#include "live/host_program.h"

#include <sys/wait.h>

#include <cstring>
#include <stdexcept>

#include "posix/spawn.h"

namespace lmprof::live {

std::optional<std::string> read_line(int socket) {
  std::string line;
  for (char byte = 0; read(socket, &byte, 1) == 1; line += byte) {
    if (byte == '\n') return line;
  }
  return std::nullopt;
}

HostProgram::HostProgram(const std::filesystem::path& installation, std::vector<std::string> words,
                         std::string flag)
    : path_(installation / LMPROF_HOST_DIR / words.front()), flag_(std::move(flag)) {
  words.front() = path_;
  const int error = posix::spawn(std::move(words), {.input = channel_.theirs.get()}, pid_);
  channel_.theirs = {};
  if (error != 0) {
    throw std::runtime_error(flag_ + " can't run " + path_ + ": " + std::strerror(error) +
                             ". Install lmprof again, with its lib folder beside its bin folder.");
  }
}

HostProgram::~HostProgram() {
  // A process that lmprof has forked may hold a copy of the socket.
  shutdown(socket(), SHUT_RDWR);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::string HostProgram::first_line() const {
  if (std::optional<std::string> line = read_line(socket())) return *line;
  throw std::runtime_error(flag_ + ": " + path_ +
                           " ended at its start. Install the cpp-httplib library that it was "
                           "built with.");
}

}  // namespace lmprof::live
