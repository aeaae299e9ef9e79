// Sees to it that a signal meant for the command reaches it exactly once, and never ends the
// recording early. Once matters: llama-server stops cleanly at one SIGINT and abruptly at two.
//
// A terminal, or a kill of the process group, signals lmprof, the recorder and the command alike. A
// signal that reached only one of the first two was aimed at that process, and is passed on.
//
// On a device there is neither lmprof nor a terminal, and a SIGINT stands for the user's Ctrl-C.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "record/child.h"
#include "record/file_descriptor.h"

namespace lmprof::record {

class SignalRelay {
 public:
  // `front` is the socket on which lmprof reports its own signals, one byte each; it may be closed.
  explicit SignalRelay(FileDescriptor front);

  const InheritedSignals& inherited() const { return inherited_; }
  // Takes standard input for its own. When that ends, the command is interrupted, and later killed.
  void hold_lifeline();
  // Tells lmprof that the command is running, and as which process.
  void announce(pid_t child);
  // Before the command is reaped, so that its exit code outlives a recorder that is killed then.
  void announce_end(int exit_code);
  // Sleeps for `longest` at most, and less if a signal comes, a child ends, or one of the `others`
  // can be read.
  void wait(std::chrono::milliseconds longest, const std::vector<int>& others);
  // As Ctrl-C at a terminal does: the command, and those of its descendants that are in the job.
  void interrupt_job() const;

  bool was_asked_to_stop() const { return was_asked_to_stop_; }

 private:
  struct Sighting {
    std::chrono::steady_clock::time_point first_seen;
    bool by_recorder = false;
    bool by_front = false;
    bool from_terminal = false;
  };

  void tell_front(std::int32_t number) const;
  Sighting& sighting_of(int signal);
  void read_own_signals();
  void read_front_signals();
  void pass_on_due_signals();
  void pass_on_remote_ctrl_c();
  void stop_job_at_lifelines_end();
  void kill_job_if_due();

  FileDescriptor front_;
  bool is_remote_ = !front_.is_open();
  FileDescriptor own_;
  FileDescriptor lifeline_;
  InheritedSignals inherited_{};
  pid_t child_ = -1;
  bool was_asked_to_stop_ = false;
  bool was_interrupted_ = false;
  std::optional<std::chrono::steady_clock::time_point> kill_at_;
  std::map<int, Sighting> sightings_;
};

}  // namespace lmprof::record
