// Starts the command with the probe preloaded.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "record/injection.h"
#include "record/output_relay.h"

namespace lmprof::record {

// How signals were set up when the recorder started, which is how the command must find them.
struct InheritedSignals {
  sigset_t mask;
  struct sigaction child_action;
};

class Child {
 public:
  // Returns once the command's program is running. Throws Failure if it could not be.
  Child(const std::vector<std::string>& command, const Injection& injection,
        const InheritedSignals& signals, const OutputRelay& output);

  pid_t pid() const { return pid_; }

  // Leaves it unreaped.
  bool has_ended() const;

  struct End {
    int status;
    double peak_bytes;  // of the largest among it and the processes that it waited for
  };
  End reap() const;

 private:
  pid_t pid_ = -1;
};

}  // namespace lmprof::record
