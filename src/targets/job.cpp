#include "targets/job.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "posix/spawn.h"
#include "targets/interrupts.h"

namespace lmprof::targets {
namespace {

constexpr char kWatchLifeline[] =
    R"(exec 3<&0; ( (read _ <&3; kill -KILL 0) & ); exec "$@" < /dev/null 3<&-)";

void shield_from_terminal(posix_spawnattr_t& attributes, Job::Kind kind) {
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  posix_spawnattr_setsigmask(&attributes, &interrupt);
  // A shell starts a background command with SIGINT ignored, and an engine must be able to get it.
  posix_spawnattr_setsigdefault(&attributes, &interrupt);
  posix_spawnattr_setflags(&attributes, kind == Job::Kind::kHeedsLifelineAndMayAsk
                                            ? POSIX_SPAWN_SETSIGMASK
                                            : POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
}

}  // namespace

Job::Job(std::vector<std::string> words, Kind kind, const std::filesystem::path& output,
         const std::filesystem::path& errors)
    : output_(output) {
  if (kind == Kind::kAnyProgram) words.insert(words.begin(), {"sh", "-c", kWatchLifeline, "sh"});
  posix::Spawner spawner;
  posix::Pipe lifeline = posix::Pipe::open();
  if (!lifeline.is_open())
    throw std::runtime_error(std::string("can't make a pipe: ") + std::strerror(errno));
  spawner.connect(STDIN_FILENO, lifeline.read_end.get());
  constexpr int kAnew = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
  spawner.open(STDOUT_FILENO, output, kAnew);
  spawner.open(STDERR_FILENO, errors, kAnew);
  shield_from_terminal(spawner.attributes(), kind);
  const int error = spawner.start(words, pid_);
  lifeline_ = std::move(lifeline.write_end);
  if (error == 0) return;
  throw std::runtime_error("can't run " + words[0] + " with its output in " + output.string() +
                           ": " + std::strerror(error) + ".");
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
  constexpr double kPatience = 30;
  lifeline_ = {};
  std::uintmax_t written = 0;
  while (!has_ended_within(kPatience, false)) {
    std::error_code error;
    const std::uintmax_t now = std::filesystem::file_size(output_, error);
    if (std::exchange(written, now) == now) kill(pid_, SIGKILL);
  }
  return exit_code_.value_or(0);
}

}  // namespace lmprof::targets
