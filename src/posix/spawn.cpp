// Starts a program by fork and exec, and learns through a pipe whether the exec failed.
#include "posix/spawn.h"

#include <sys/wait.h>

#include <cstdlib>

#include "posix/descriptor.h"

namespace lmprof::posix {
namespace {

void connect_stream(int stream, int descriptor) {
  if (descriptor < 0) return;
  dup2(descriptor, stream);
  fcntl(stream, F_SETFD, 0);  // where the two are the same, dup2 leaves FD_CLOEXEC set
}

pid_t fork_between_pipes() {
  const std::lock_guard lock(making_pipes);
  return fork();
}

}  // namespace

int spawn(std::vector<std::string> words, const SpawnOptions& options, pid_t& pid) {
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
  // The pipe closes when exec succeeds, and carries errno when it fails.
  Pipe outcome = Pipe::open();
  pid = outcome.is_open() ? fork_between_pipes() : -1;
  if (pid < 0) return errno;
  int error = 0;
  if (pid == 0) {
    connect_stream(STDIN_FILENO, options.input);
    connect_stream(STDOUT_FILENO, options.output);
    connect_stream(STDERR_FILENO, options.errors);
    options.exec(arguments.data());
    error = errno;
    [[maybe_unused]] const ssize_t ignored = write(outcome.write_end.get(), &error, sizeof(error));
    _exit(EXIT_FAILURE);
  }
  outcome.write_end = {};
  while (read(outcome.read_end.get(), &error, sizeof(error)) < 0 && errno == EINTR) {
  }
  if (error != 0) waitpid(pid, nullptr, 0);
  return error;
}

int exit_code_of(int status) {
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace lmprof::posix
