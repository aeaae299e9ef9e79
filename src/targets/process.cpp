#include "targets/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <sstream>

#include "posix/spawn.h"

namespace lmprof::targets {
namespace {

// Gives errno.
int spawn(const std::vector<std::string>& words, const Streams& streams,
          std::array<pollfd, 2>& pipes, pid_t& pid) {
  posix::Spawner spawner;
  if (!streams.input.empty()) spawner.open(STDIN_FILENO, streams.input, O_RDONLY);
  std::vector<int> their_ends;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    std::array<int, 2> ends{-1, -1};
    if ((stream == STDOUT_FILENO ? streams.output : streams.errors) && pipe(ends.data()) == 0) {
      for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
      spawner.connect(stream, their_ends.emplace_back(ends[1]));
    }
    pipes[stream - 1] = {ends[0], POLLIN, 0};
  }
  const int error = spawner.start(words, pid);
  for (const int end : their_ends) close(end);
  return error;
}

// False if there was nothing to read.
bool pass_on(std::array<pollfd, 2>& pipes, const Streams& streams, int timeout_ms) {
  if (poll(pipes.data(), pipes.size(), timeout_ms) <= 0) return false;
  std::array<char, 1 << 16> buffer;
  for (pollfd& source : pipes) {
    if (source.fd < 0 || source.revents == 0) continue;
    const ssize_t count = read(source.fd, buffer.data(), buffer.size());
    if (count > 0) {
      (&source == pipes.data() ? streams.output
                               : streams.errors)({buffer.data(), static_cast<std::size_t>(count)});
    } else if (count == 0 || errno != EINTR) {
      close(source.fd);
      source.fd = -1;
    }
  }
  return true;
}

}  // namespace

int run_program(const std::vector<std::string>& words, const Streams& streams) {
  std::array<pollfd, 2> pipes{};
  pid_t pid = 0;
  const int error = spawn(words, streams, pipes, pid);
  int status = 0;
  // The end of the pipes is no sign of the end: ssh and adb leave servers behind that may hold
  // them.
  for (bool is_running = error == 0; is_running;) {
    const bool has_pipes = pipes[0].fd >= 0 || pipes[1].fd >= 0;
    if (has_pipes) pass_on(pipes, streams, 50);
    const pid_t ended = waitpid(pid, &status, has_pipes ? WNOHANG : 0);
    is_running = ended == 0 || (ended < 0 && errno == EINTR);
  }
  while (pass_on(pipes, streams, 0)) {
  }
  for (const pollfd& source : pipes) {
    if (source.fd >= 0) close(source.fd);
  }
  if (error == 0) return posix::exit_code_of(status);
  if (streams.errors) streams.errors("can't run " + words[0] + ": " + std::strerror(error));
  return kNotFound;
}

std::string Finished::complaint() const {
  std::istringstream words(errors);
  std::string line;
  for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  if (line.ends_with('.')) line.pop_back();
  return line.empty() ? "exit code " + std::to_string(exit_code) : line;
}

Finished run_quietly(const std::vector<std::string>& words, const std::filesystem::path& input) {
  Finished done;
  done.exit_code = run_program(words, {input, [&](std::string_view text) { done.output += text; },
                                       [&](std::string_view text) { done.errors += text; }});
  return done;
}

}  // namespace lmprof::targets
