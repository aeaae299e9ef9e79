#include "targets/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <sstream>

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS declares it nowhere

namespace lmprof::targets {
namespace {

// Gives errno.
int spawn(std::vector<std::string>& words, const Streams& streams, std::array<pollfd, 2>& pipes,
          pid_t& pid) {
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
  const std::lock_guard guard(spawning_lock());
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (!streams.input.empty())
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, streams.input.c_str(), O_RDONLY, 0);
  std::vector<int> their_ends;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    std::array<int, 2> ends{-1, -1};
    if ((stream == STDOUT_FILENO ? streams.output : streams.errors) && pipe(ends.data()) == 0) {
      for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
      posix_spawn_file_actions_adddup2(&files, their_ends.emplace_back(ends[1]), stream);
    }
    pipes[stream - 1] = {ends[0], POLLIN, 0};
  }
  const int error = posix_spawnp(&pid, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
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

std::mutex& spawning_lock() {
  static std::mutex lock;
  return lock;
}

int run_program(std::vector<std::string> words, const Streams& streams) {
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
  if (error == 0) return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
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
