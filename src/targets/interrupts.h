// Turns Ctrl-C into an exception that is thrown at a safe point. That is for commands that run
// programs one after another, and must clean up when they are stopped.
#pragma once

#include <csignal>
#include <stdexcept>

namespace lmprof::targets {

struct Interrupted : std::runtime_error {
  Interrupted() : std::runtime_error("interrupted.") {}
};

// From now on SIGINT, SIGTERM and SIGHUP are only noted, unless they were ignored.
void note_interrupts();
// The signal that was noted, or 0.
int noted_interrupt();
void throw_if_interrupted();
void sleep_unless_interrupted(double seconds);

// From now on SIGUSR1, which asks `record --keep` to save its detail, is only noted.
void note_requests_to_save();
// Whether one has come since the last call.
bool take_request_to_save();

}  // namespace lmprof::targets
