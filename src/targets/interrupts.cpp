// A signal handler that only notes Ctrl-C, and the checks that later throw Interrupted.
#include "targets/interrupts.h"

#include <atomic>
#include <chrono>
#include <thread>

namespace lmprof::targets {
namespace {

std::atomic<int> noted = 0;
std::atomic<bool> was_asked_to_save = false;

}  // namespace

void note_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, [](int number) { noted = number; }) == SIG_IGN)
      std::signal(signal, SIG_IGN);
  }
}

void note_requests_to_save() {
  std::signal(SIGUSR1, [](int) { was_asked_to_save = true; });
}

bool take_request_to_save() { return was_asked_to_save.exchange(false); }

int noted_interrupt() { return noted; }

void throw_if_interrupted() {
  if (noted != 0) throw Interrupted();
}

void sleep_unless_interrupted(double seconds) {
  constexpr double kStep = 0.1;
  while (seconds > 0) {
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(seconds, kStep)));
    throw_if_interrupted();
    seconds -= kStep;
  }
}

}  // namespace lmprof::targets
