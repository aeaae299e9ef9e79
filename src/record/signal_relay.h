// Sees to it that a signal meant for the command reaches it exactly once, and never ends the
// recording early. Once matters: llama-server stops cleanly at one SIGINT and abruptly at two.
//
// A terminal, or a kill of the process group, signals lmprof, the recorder and the command alike. A
// signal that reached only one of the first two was aimed at that process, and is passed on.
#pragma once

#include <chrono>
#include <map>

#include "record/child.h"
#include "record/file_descriptor.h"

namespace lmprof::record {

class SignalRelay {
 public:
  // `front` is the socket on which lmprof reports its own signals, one byte each; it may be closed.
  explicit SignalRelay(FileDescriptor front);

  const InheritedSignals& inherited() const { return inherited_; }
  // Tells lmprof that the command is running, and as which process.
  void announce(pid_t child);
  // Sleeps for `longest` at most, and less if a signal comes or the child ends.
  void wait(std::chrono::milliseconds longest);

  bool was_asked_to_stop() const { return was_asked_to_stop_; }

 private:
  struct Sighting {
    std::chrono::steady_clock::time_point first_seen;
    bool by_recorder = false;
    bool by_front = false;
    bool from_terminal = false;
  };

  Sighting& sighting_of(int signal);
  void read_own_signals();
  void read_front_signals();
  void pass_on_due_signals();

  FileDescriptor front_;
  FileDescriptor own_;
  InheritedSignals inherited_{};
  pid_t child_ = -1;
  bool was_asked_to_stop_ = false;
  std::map<int, Sighting> sightings_;
};

}  // namespace lmprof::record
