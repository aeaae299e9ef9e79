// Starts a system tool for a sensor, with pipes for its input and output, and kills it at the end.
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
namespace {

std::string read_output(int descriptor, int flags) {
  fcntl(descriptor, F_SETFL, flags);
  std::string text;
  std::array<char, 4096> buffer;
  for (ssize_t count = 0; (count = read(descriptor, buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), count);
  return text;
}

}  // namespace

HelperProgram::HelperProgram(const Path& program, std::vector<std::string> arguments,
                             const std::string& input) {
  posix::Pipe in = posix::Pipe::open();
  posix::Pipe out = posix::Pipe::open();
  if (!in.is_open() || !out.is_open() || write(in.write_end.get(), input.data(), input.size()) < 0)
    throw Unreadable(std::strerror(errno));
  const posix::Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  // A process group of its own keeps the terminal's Ctrl-C from the helper. The empty mask keeps it
  // from inheriting the signals that the recorder blocks.
  const auto exec = [](char* const* words) {
    setpgid(0, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    execvp(words[0], words);
  };
  arguments.insert(arguments.begin(), program);
  const int error = posix::spawn(
      std::move(arguments), {in.read_end.get(), out.write_end.get(), nowhere.get(), exec}, pid_);
  if (error != 0) throw Unreadable(std::strerror(error));
  output_ = std::move(out.read_end);
}

HelperProgram::~HelperProgram() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void HelperProgram::ask_to_stop() const { kill(pid_, SIGTERM); }

std::string HelperProgram::output() const { return read_output(output_.get(), 0); }

std::string HelperProgram::new_output() const { return read_output(output_.get(), O_NONBLOCK); }

}  // namespace lmprof::sensors
