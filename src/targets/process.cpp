// Runs a program to its end, and polls the pipes of its output and errors meanwhile.
#include "targets/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <sstream>

#include "posix/descriptor.h"
#include "posix/spawn.h"

namespace lmprof::targets {
namespace {

// Our ends of the pipes for the program's output and errors. One that is not open is not read.
using Outputs = std::array<posix::Descriptor, 2>;

// Gives 0, or else errno.
int start_with_pipes(const std::vector<std::string>& words, const Streams& streams,
                     Outputs& outputs, pid_t& pid) {
  posix::Descriptor input;
  if (!streams.input.empty()) {
    input = posix::Descriptor(open(streams.input.c_str(), O_RDONLY | O_CLOEXEC));
    if (!input.is_open()) return errno;
  }
  posix::Pipe output = streams.output ? posix::Pipe::open() : posix::Pipe{};
  posix::Pipe errors = streams.errors ? posix::Pipe::open() : posix::Pipe{};
  outputs = {std::move(output.read_end), std::move(errors.read_end)};
  const auto exec = [&](char* const* arguments) {
    if (streams.before_exec) streams.before_exec();
    execvp(arguments[0], arguments);
  };
  return posix::spawn(words, {input.get(), output.write_end.get(), errors.write_end.get(), exec},
                      pid);
}

// Hands what the program has written to the callbacks. False if there was nothing to read.
bool pass_on(Outputs& outputs, const Streams& streams, int timeout_ms) {
  std::array<pollfd, 2> sources = {{{outputs[0].get(), POLLIN}, {outputs[1].get(), POLLIN}}};
  if (poll(sources.data(), sources.size(), timeout_ms) <= 0) return false;
  std::array<char, 1 << 16> buffer;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    if (sources[index].fd < 0 || sources[index].revents == 0) continue;
    const ssize_t count = read(sources[index].fd, buffer.data(), buffer.size());
    const auto& receive = index == 0 ? streams.output : streams.errors;
    if (count > 0) {
      receive({buffer.data(), static_cast<std::size_t>(count)});
    } else if (count == 0 || errno != EINTR) {
      outputs[index] = {};
    }
  }
  return true;
}

}  // namespace

int run_program(const std::vector<std::string>& words, const Streams& streams) {
  Outputs outputs;
  pid_t pid = 0;
  const int error = start_with_pipes(words, streams, outputs, pid);
  int status = 0;
  // This waits for the process and not for the pipes to close, because ssh and adb leave servers
  // behind that may hold the pipes open.
  for (bool is_running = error == 0; is_running;) {
    const bool has_pipes = outputs[0].is_open() || outputs[1].is_open();
    if (has_pipes) pass_on(outputs, streams, 50);
    if (streams.is_unwanted != nullptr && *streams.is_unwanted) kill(pid, SIGKILL);
    const pid_t ended = waitpid(pid, &status, has_pipes ? WNOHANG : 0);
    is_running = ended == 0 || (ended < 0 && errno == EINTR);
  }
  while (pass_on(outputs, streams, 0)) {
  }
  if (error == 0) return posix::exit_code_of(status);
  if (streams.errors) streams.errors("can't run " + words[0] + ": " + std::strerror(error));
  return kNotFound;
}

std::string Finished::error_line() const {
  std::istringstream words(errors);
  std::string line;
  for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  if (line.ends_with('.')) line.pop_back();
  return line.empty() ? "exit code " + std::to_string(exit_code) : line;
}

std::map<std::string, std::string> Finished::facts() const {
  std::map<std::string, std::string> facts;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t equals = line.find('=');
    if (line.starts_with("lmprof-") && equals != std::string::npos)
      facts[line.substr(7, equals - 7)] = line.substr(equals + 1);
  }
  return facts;
}

Finished run_quietly(const std::vector<std::string>& words, const std::filesystem::path& input) {
  Finished done;
  done.exit_code = run_program(words, {input, [&](std::string_view text) { done.output += text; },
                                       [&](std::string_view text) { done.errors += text; }});
  return done;
}

}  // namespace lmprof::targets
