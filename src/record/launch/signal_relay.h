// Makes sure that a signal meant for the command reaches it exactly once, and never ends the
// recording early. Once matters: llama-server stops cleanly at one SIGINT and abruptly at two.
//
// A terminal, or a kill of the process group, signals all three processes: lmprof (the parent), the
// recorder and the command. A signal that reached only the parent or only the recorder was aimed at
// that one process, so the relay passes it on.
//
// On a remote device there is no parent and no terminal. A SIGINT there stands for the user's
// Ctrl-C.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "posix/descriptor.h"
#include "record/launch/child.h"

namespace lmprof::record {

class SignalRelay {
 public:
  // `parent` is the socket to lmprof, which abi/protocol.h describes. It is not open on a remote
  // device.
  explicit SignalRelay(posix::Descriptor parent);

  const InheritedSignals& inherited() const { return inherited_; }
  // Treats standard input as a lifeline: a pipe that carries nothing, and whose closing means stop.
  // The command is then interrupted, and later killed. Its own input is /dev/null.
  void hold_lifeline();
  // Tells lmprof which socket file to remove if the recorder is killed.
  void announce_session(std::uint64_t socket) const { tell_parent(socket); }
  // Tells lmprof that the command is running, and as which process.
  void announce(pid_t child);
  // The same for a process that was already running, which gets no signal.
  void announce_attached(pid_t pid) const { tell_parent(pid); }
  // Tells lmprof the exit code. Call it before the command is reaped, so that the code is not lost
  // if the recorder is killed just then.
  void announce_end(int exit_code);
  // Sleeps for `longest` at most, and less if a signal comes, a child ends, or one of the `others`
  // can be read.
  void wait(std::chrono::milliseconds longest, const std::vector<int>& others);
  // Sends SIGINT as Ctrl-C at a terminal would: to the command, and to its descendants in the same
  // process group.
  void interrupt_job() const;

  // Whether SIGUSR1 has come since the last call. It is the recorder's own, and is not passed on.
  bool take_request_to_save() { return std::exchange(was_asked_to_save_, false); }
  bool was_asked_to_stop() const { return was_asked_to_stop_; }
  bool has_lost_parent() const { return !is_remote_ && !parent_.is_open(); }

 private:
  // A signal that was noticed, and is not yet passed on or dismissed.
  struct PendingSignal {
    std::chrono::steady_clock::time_point first_seen;
    bool by_recorder = false;
    bool by_parent = false;
    bool from_terminal = false;
  };

  void tell_parent(auto number) const {
    if (parent_.is_open()) send(parent_.get(), &number, sizeof(number), 0);
  }
  PendingSignal& pending_of(int signal);
  void read_own_signals();
  void read_parent_signals();
  void pass_on_due_signals();
  void pass_on_remote_ctrl_c();
  void stop_job_at_lifelines_end();
  void kill_job_if_due();

  posix::Descriptor parent_;
  bool is_remote_ = !parent_.is_open();
  posix::Descriptor own_;
  posix::Descriptor lifeline_;
  InheritedSignals inherited_{};
  pid_t child_ = -1;
  bool was_asked_to_stop_ = false;
  bool was_asked_to_save_ = false;
  bool was_interrupted_ = false;
  std::optional<std::chrono::steady_clock::time_point> kill_at_;
  std::map<int, PendingSignal> sightings_;
};

}  // namespace lmprof::record
