// The process of the recorded command: starts it with the probe preloaded, and tells when it has
// ended.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "record/launch/injection.h"
#include "record/launch/output_relay.h"

namespace lmprof::record {

// How signals were set up when the recorder started, which is how the command must find them.
struct InheritedSignals {
  sigset_t mask;
  struct sigaction child_action;
  // A shell starts a background job with SIGINT ignored. If the recorder may have to stop the
  // command with SIGINT, this gives that signal its default action back.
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
  // How the command ended, or no value while it runs. Doesn't reap it, so /proc still shows it.
  std::optional<End> end() const;

  // Reaps the command. Gives the peak memory, in bytes, of the largest among it and the children
  // that it waited for.
  double reap() const;

 private:
  pid_t pid_ = -1;
};

}  // namespace lmprof::record
