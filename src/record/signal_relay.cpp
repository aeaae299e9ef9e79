#include "record/signal_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "record/process_tree.h"

namespace lmprof::record {
namespace {

// How long to wait for the other process to report the same signal.
constexpr std::chrono::milliseconds kPatience{100};
// For a command that ends by itself at a second Ctrl-C.
constexpr std::chrono::seconds kGrace{2};
constexpr std::chrono::seconds kTimeToShutDown{5};

}  // namespace

SignalRelay::SignalRelay(FileDescriptor front) : front_(std::move(front)) {
  struct sigaction default_action {};
  sigaction(SIGCHLD, &default_action, &inherited_.child_action);
  sigset_t watched;
  sigemptyset(&watched);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD}) sigaddset(&watched, signal);
  own_ = FileDescriptor(signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC));
  // Blocked, these two make a write fail instead of ending the recorder.
  sigaddset(&watched, SIGPIPE);
  sigaddset(&watched, SIGXFSZ);
  sigprocmask(SIG_BLOCK, &watched, &inherited_.mask);
}

void SignalRelay::hold_lifeline() {
  lifeline_ = FileDescriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(FileDescriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
}

void SignalRelay::announce(pid_t child) {
  child_ = child;
  tell_front(child);
}

void SignalRelay::announce_end(int exit_code) {
  child_ = -1;
  tell_front(exit_code);
}

void SignalRelay::tell_front(std::int32_t number) const {
  if (front_.is_open()) send(front_.get(), &number, sizeof(number), 0);
}

SignalRelay::Sighting& SignalRelay::sighting_of(int signal) {
  was_asked_to_stop_ = true;
  return sightings_.try_emplace(signal, Sighting{std::chrono::steady_clock::now()}).first->second;
}

void SignalRelay::read_own_signals() {
  signalfd_siginfo info{};
  while (read(own_.get(), &info, sizeof(info)) == sizeof(info)) {
    // A signal that is blocked comes here even if it is ignored, as SIGHUP is under nohup.
    struct sigaction action {};
    sigaction(static_cast<int>(info.ssi_signo), nullptr, &action);
    if (info.ssi_signo == SIGCHLD || (info.ssi_signo == SIGHUP && action.sa_handler == SIG_IGN))
      continue;
    Sighting& sighting = sighting_of(static_cast<int>(info.ssi_signo));
    sighting.by_recorder = true;
    sighting.from_terminal = sighting.from_terminal || info.ssi_code == SI_KERNEL;
  }
}

void SignalRelay::read_front_signals() {
  while (front_.is_open()) {
    std::uint8_t signal = 0;
    const ssize_t count = recv(front_.get(), &signal, 1, MSG_DONTWAIT);
    if (count == 1) {
      sighting_of(signal).by_front = true;
    } else {
      if (count == 0 || errno != EAGAIN) front_ = FileDescriptor();
      return;
    }
  }
}

void SignalRelay::pass_on_due_signals() {
  const auto now = std::chrono::steady_clock::now();
  std::erase_if(sightings_, [&](const auto& entry) {
    const auto& [signal, sighting] = entry;
    if (now - sighting.first_seen < kPatience) return false;
    const bool hit_group = sighting.from_terminal || (sighting.by_recorder && sighting.by_front);
    if (child_ <= 0 || (hit_group && getpgid(child_) == getpgrp())) return true;
    if (is_remote_ && signal == SIGINT) {
      pass_on_remote_ctrl_c();
    } else {
      kill(child_, signal);
    }
    return true;
  });
}

void SignalRelay::interrupt_job() const {
  // One that has left the group, such as the child of `timeout`, gets it from its parent or not at
  // all.
  for (const pid_t pid : family_of(child_)) {
    if (pid == child_ || getpgid(pid) == getpgrp()) kill(pid, SIGINT);
  }
}

// The user has no other way to end a command that ignores SIGINT.
void SignalRelay::pass_on_remote_ctrl_c() {
  interrupt_job();
  if (std::exchange(was_interrupted_, true) && !kill_at_)
    kill_at_ = std::chrono::steady_clock::now() + kGrace;
}

void SignalRelay::stop_job_at_lifelines_end() {
  lifeline_ = FileDescriptor();
  was_asked_to_stop_ = true;
  if (child_ <= 0) return;
  interrupt_job();
  kill_at_ = std::chrono::steady_clock::now() + kTimeToShutDown;
}

void SignalRelay::kill_job_if_due() {
  if (child_ <= 0 || !kill_at_ || std::chrono::steady_clock::now() < *kill_at_) return;
  kill_at_.reset();
  for (const pid_t pid : family_of(child_)) kill(pid, SIGKILL);
}

void SignalRelay::wait(std::chrono::milliseconds longest, const std::vector<int>& others) {
  if (!sightings_.empty()) longest = std::min(longest, kPatience / 4);
  std::vector<pollfd> sources = {
      {own_.get(), POLLIN}, {front_.get(), POLLIN}, {lifeline_.get(), POLLIN}};
  for (const int other : others) sources.push_back({other, POLLIN});
  if (poll(sources.data(), sources.size(), static_cast<int>(longest.count())) > 0) {
    read_own_signals();
    read_front_signals();
    if (sources[2].revents != 0) stop_job_at_lifelines_end();
  }
  pass_on_due_signals();
  kill_job_if_due();
}

}  // namespace lmprof::record
