// Starts, polls and stops a background program, which is told to stop by closing its input.
#include "targets/job.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "posix/spawn.h"
#include "targets/interrupts.h"

namespace lmprof::targets {
namespace {

// Runs a program, and kills its process group once standard input (the lifeline) closes.
constexpr char kWatchLifeline[] =
    R"(exec 3<&0; ( (read _ <&3; kill -KILL 0) & ); exec "$@" < /dev/null 3<&-)";

// Runs in the child, so that the terminal's Ctrl-C reaches lmprof alone. A job that may ask for a
// password must stay in the terminal's process group, so it blocks the signal instead.
void shield_from_terminal(Job::Kind kind) {
  if (kind == Job::Kind::kHeedsLifelineAndMayAsk) {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_SETMASK, &interrupt, nullptr);
    return;
  }
  setpgid(0, 0);
  // A shell starts a background command with SIGINT ignored, and an engine must be able to get it.
  std::signal(SIGINT, SIG_DFL);
}

posix::Descriptor create_log(const std::filesystem::path& path) {
  return {open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600),
          ("can't write " + path.string()).c_str()};
}

}  // namespace

Job::Job(std::vector<std::string> words, Kind kind, const std::filesystem::path& output,
         const std::filesystem::path& errors)
    : output_(output) {
  if (kind == Kind::kAnyProgram) words.insert(words.begin(), {"sh", "-c", kWatchLifeline, "sh"});
  posix::Pipe lifeline = posix::Pipe::open();
  if (!lifeline.is_open())
    throw std::runtime_error(std::string("can't make a pipe: ") + std::strerror(errno));
  const auto exec = [kind](char* const* arguments) {
    shield_from_terminal(kind);
    execvp(arguments[0], arguments);
  };
  const int error = posix::spawn(
      words, {lifeline.read_end.get(), create_log(output).get(), create_log(errors).get(), exec},
      pid_);
  lifeline_ = std::move(lifeline.write_end);
  if (error == 0) return;
  throw std::runtime_error("can't run " + words[0] + ": " + std::strerror(error) + ".");
}

// Polls at growing intervals, so as to take little from a program that may want every core.
bool Job::has_ended_within(double seconds, bool is_interruptible) {
  using Seconds = std::chrono::duration<double>;
  const auto begin = std::chrono::steady_clock::now();
  while (!exit_code_) {
    int status = 0;
    if (const pid_t ended = waitpid(pid_, &status, WNOHANG); ended != 0) {
      exit_code_ = posix::exit_code_of(status);
      break;
    }
    const double waited = Seconds(std::chrono::steady_clock::now() - begin).count();
    if (waited >= seconds || (is_interruptible && noted_interrupt() != 0)) break;
    std::this_thread::sleep_for(Seconds(std::clamp(waited / 8, 0.002, 0.1)));
  }
  return exit_code_.has_value();
}

std::optional<int> Job::wait(double seconds) {
  has_ended_within(seconds, true);
  throw_if_interrupted();
  return exit_code_;
}

int Job::stop() noexcept {
  constexpr double kTimeout = 30;
  lifeline_ = {};
  std::uintmax_t written = 0;
  while (!has_ended_within(kTimeout, false)) {
    std::error_code error;
    const std::uintmax_t now = std::filesystem::file_size(output_, error);
    if (std::exchange(written, now) == now) kill(pid_, SIGKILL);
  }
  return exit_code_.value_or(0);
}

}  // namespace lmprof::targets
