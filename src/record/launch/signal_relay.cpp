// Compares the signals that the recorder and lmprof got, and passes on those the command missed.
#include "record/launch/signal_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "record/common/process_tree.h"

namespace lmprof::record {
namespace {

// When the recorder or lmprof gets a signal, how long to wait for the other to report it too.
constexpr std::chrono::milliseconds kTimeout{100};
// The time between a second remote Ctrl-C and the kill, in which the command may still end by
// itself.
constexpr std::chrono::seconds kGrace{2};
constexpr std::chrono::seconds kTimeToShutDown{5};

}  // namespace

SignalRelay::SignalRelay(posix::Descriptor parent) : parent_(std::move(parent)) {
  struct sigaction default_action {};
  sigaction(SIGCHLD, &default_action, &inherited_.child_action);
  sigset_t watched;
  sigemptyset(&watched);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGUSR1})
    sigaddset(&watched, signal);
  own_ = posix::Descriptor(signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC));
  // With these two blocked, a write fails with an error where it would have killed the recorder.
  sigaddset(&watched, SIGPIPE);
  sigaddset(&watched, SIGXFSZ);
  sigprocmask(SIG_BLOCK, &watched, &inherited_.mask);
}

void SignalRelay::hold_lifeline() {
  lifeline_ = posix::Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(posix::Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
}

void SignalRelay::announce(pid_t child) {
  child_ = child;
  tell_parent(child);
}

void SignalRelay::announce_end(int exit_code) {
  child_ = -1;
  tell_parent(exit_code);
}

SignalRelay::PendingSignal& SignalRelay::pending_of(int signal) {
  was_asked_to_stop_ = true;
  return sightings_.try_emplace(signal, PendingSignal{std::chrono::steady_clock::now()})
      .first->second;
}

void SignalRelay::read_own_signals() {
  signalfd_siginfo info{};
  while (read(own_.get(), &info, sizeof(info)) == sizeof(info)) {
    // A signal that is blocked comes here even if it is ignored, as SIGHUP is under nohup.
    struct sigaction action {};
    sigaction(static_cast<int>(info.ssi_signo), nullptr, &action);
    was_asked_to_save_ |= info.ssi_signo == SIGUSR1;
    if (info.ssi_signo == SIGCHLD || info.ssi_signo == SIGUSR1 ||
        (info.ssi_signo == SIGHUP && action.sa_handler == SIG_IGN))
      continue;
    PendingSignal& sighting = pending_of(static_cast<int>(info.ssi_signo));
    sighting.by_recorder = true;
    sighting.from_terminal = sighting.from_terminal || info.ssi_code == SI_KERNEL;
  }
}

void SignalRelay::read_parent_signals() {
  while (parent_.is_open()) {
    std::uint8_t signal = 0;
    const ssize_t count = recv(parent_.get(), &signal, 1, MSG_DONTWAIT);
    if (count == 1 && signal == SIGUSR1) {
      was_asked_to_save_ = true;
    } else if (count == 1) {
      pending_of(signal).by_parent = true;
    } else {
      if (count == 0 || errno != EAGAIN) parent_ = {};
      return;
    }
  }
}

void SignalRelay::pass_on_due_signals() {
  const auto now = std::chrono::steady_clock::now();
  std::erase_if(sightings_, [&](const auto& entry) {
    const auto& [signal, sighting] = entry;
    if (now - sighting.first_seen < kTimeout) return false;
    const bool hit_group = sighting.from_terminal || (sighting.by_recorder && sighting.by_parent);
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
  // A process that has left the group, such as the child of `timeout`, gets the signal only if its
  // parent passes it on.
  for (const pid_t pid : family_of(child_)) {
    if (pid == child_ || getpgid(pid) == getpgrp()) kill(pid, SIGINT);
  }
}

// A second Ctrl-C also kills the command, since a remote user has no other way to end one that
// ignores SIGINT.
void SignalRelay::pass_on_remote_ctrl_c() {
  interrupt_job();
  if (std::exchange(was_interrupted_, true) && !kill_at_)
    kill_at_ = std::chrono::steady_clock::now() + kGrace;
}

void SignalRelay::stop_job_at_lifelines_end() {
  lifeline_ = {};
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
  if (!sightings_.empty()) longest = std::min(longest, kTimeout / 4);
  std::vector<pollfd> sources = {
      {own_.get(), POLLIN}, {parent_.get(), POLLIN}, {lifeline_.get(), POLLIN}};
  for (const int other : others) sources.push_back({other, POLLIN});
  if (poll(sources.data(), sources.size(), static_cast<int>(longest.count())) > 0) {
    read_own_signals();
    read_parent_signals();
    if (sources[2].revents != 0) stop_job_at_lifelines_end();
  }
  pass_on_due_signals();
  kill_job_if_due();
}

}  // namespace lmprof::record
