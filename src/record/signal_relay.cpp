#include "record/signal_relay.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

namespace lmprof::record {
namespace {

// How long to wait for the other process to report the same signal.
constexpr std::chrono::milliseconds kPatience{100};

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

void SignalRelay::announce(pid_t child) {
  child_ = child;
  const std::int32_t pid = child;
  if (front_.is_open()) send(front_.get(), &pid, sizeof(pid), 0);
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
    if (child_ > 0 && (!hit_group || getpgid(child_) != getpgrp())) kill(child_, signal);
    return true;
  });
}

void SignalRelay::wait(std::chrono::milliseconds longest) {
  if (!sightings_.empty()) longest = std::min(longest, kPatience / 4);
  std::array<pollfd, 2> sources = {{{own_.get(), POLLIN}, {front_.get(), POLLIN}}};
  if (poll(sources.data(), sources.size(), static_cast<int>(longest.count())) > 0) {
    read_own_signals();
    read_front_signals();
  }
  pass_on_due_signals();
}

}  // namespace lmprof::record
