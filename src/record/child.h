// Starts the command with the probe preloaded, and gives it its streams.
#pragma once

#include <sys/types.h>

#include <array>
#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "record/file_descriptor.h"
#include "record/injection.h"

namespace lmprof::record {

// How signals were set up when the recorder started, which is how the command must find them.
struct InheritedSignals {
  sigset_t mask;
  struct sigaction child_action;
};

// Stands between the command and the recorder's own output streams. A connection to a device lasts
// while anything holds those, so a process that the command leaves behind must not inherit them.
class OutputRelay {
 public:
  // Does nothing unless it is needed.
  explicit OutputRelay(bool is_needed);
  OutputRelay(const OutputRelay&) = delete;
  OutputRelay& operator=(const OutputRelay&) = delete;
  // Passes on what has been written so far. What comes later is discarded.
  ~OutputRelay();

  // In the command's process, before exec.
  void attach() const;

 private:
  struct Pipe {
    FileDescriptor from;
    FileDescriptor to;
  };
  static Pipe open_pipe();

  std::array<Pipe, 2> streams_;  // output and errors
  Pipe stop_;
  std::vector<std::thread> threads_;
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
