#include "sensors/helper_program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "sensors/sensor.h"

namespace lmprof::sensors {

HelperProgram::HelperProgram(const Path& program, std::vector<std::string> arguments,
                             const std::string& input) {
  std::array<int, 2> in{};
  std::array<int, 2> out{};
  if (pipe2(in.data(), O_CLOEXEC) != 0 || pipe2(out.data(), O_CLOEXEC) != 0 ||
      write(in[1], input.data(), input.size()) < 0) {
    throw Unreadable(std::strerror(errno));
  }
  close(in[1]);
  arguments.insert(arguments.begin(), program);
  std::vector<char*> words(arguments.size() + 1);
  for (std::size_t index = 0; index < arguments.size(); ++index)
    words[index] = arguments[index].data();

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, in[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, out[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  // Out of reach of the terminal's Ctrl-C, and without the recorder's blocked signals.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawn(&pid_, words[0], &files, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(in[0]);
  close(out[1]);
  output_ = out[0];
  if (error == 0) return;
  close(output_);
  throw Unreadable(std::strerror(error));
}

HelperProgram::~HelperProgram() {
  close(output_);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void HelperProgram::ask_to_stop() const { kill(pid_, SIGTERM); }

std::string HelperProgram::output() const {
  std::string text;
  std::array<char, 4096> buffer;
  for (ssize_t count = 0; (count = read(output_, buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), count);
  return text;
}

}  // namespace lmprof::sensors
