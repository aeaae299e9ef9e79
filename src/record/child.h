// Starts the command with the probe preloaded.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "record/injection.h"
#include "record/output_relay.h"

namespace lmprof::record {

// How signals were set up when the recorder started, which is how the command must find them.
struct InheritedSignals {
  sigset_t mask;
  struct sigaction child_action;
  // A shell starts a background job with SIGINT ignored. That must not hold for a command which the
  // recorder is to stop with it.
  bool must_heed_interrupts;
};

class Child {
 public:
  // Returns once the command's program is running. Throws Failure if it could not be.
  Child(const std::vector<std::string>& command, const Injection& injection,
        InheritedSignals signals, const OutputRelay& output);

  pid_t pid() const { return pid_; }

  struct End {
    int exit_code;  // 128 plus the signal, if there was one
    int signal;
  };
  // Nothing while it runs. Leaves it unreaped.
  std::optional<End> end() const;

  // Gives the peak bytes of the largest among it and the processes that it waited for.
  double reap() const;

 private:
  pid_t pid_ = -1;
};

}  // namespace lmprof::record
