#include "sensors/helper_program.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "posix/spawn.h"
#include "sensors/sensor.h"

namespace lmprof::sensors {

HelperProgram::HelperProgram(const Path& program, std::vector<std::string> arguments,
                             const std::string& input) {
  posix::Spawner spawner;
  posix::Pipe in = posix::Pipe::open();
  posix::Pipe out = posix::Pipe::open();
  if (!in.is_open() || !out.is_open() || write(in.write_end.get(), input.data(), input.size()) < 0)
    throw Unreadable(std::strerror(errno));
  spawner.connect(STDIN_FILENO, in.read_end.get());
  spawner.connect(STDOUT_FILENO, out.write_end.get());
  spawner.open(STDERR_FILENO, "/dev/null", O_WRONLY);
  // A process group of its own keeps the terminal's Ctrl-C from the helper. The empty mask keeps it
  // from inheriting the signals that the recorder blocks.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&spawner.attributes(), &none);
  posix_spawnattr_setflags(&spawner.attributes(), POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  arguments.insert(arguments.begin(), program);
  if (const int error = spawner.start(std::move(arguments), pid_); error != 0)
    throw Unreadable(std::strerror(error));
  output_ = std::move(out.read_end);
}

HelperProgram::~HelperProgram() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void HelperProgram::ask_to_stop() const { kill(pid_, SIGTERM); }

std::string HelperProgram::output() const {
  std::string text;
  std::array<char, 4096> buffer;
  for (ssize_t count = 0; (count = read(output_.get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), count);
  return text;
}

}  // namespace lmprof::sensors
