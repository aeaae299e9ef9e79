// One recording's files and processes on a device. They outlive the connection and lmprof itself,
// so all that is known about a run is read from the device, by the run's name.
//
// The run's folder is runs/NAME in lmprof's folder. It holds:
//   boot            the kernel's id of the boot in which the run began
//   shell           the process id of the shell that runs the recorder
//   status.CODE     the recorder's exit code, in a name, since a full disk takes no more bytes
//   stdout, stderr  what the command printed after the connection had dropped
//   app             the package, if an app is recorded
//   app-ended.PID   that app's process, if it ended before the recording did
//   was-full        if the storage was full when an app's recording ended
//   pid, trace      the recorder's process id and trace. An app's recorder may not write here, and
//                   keeps them in lmprof-NAME in the app's own folder.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "targets/process.h"
#include "targets/target.h"

namespace lmprof::targets {

struct RunState {
  // What ssh or adb said, if the device gave no whole answer. The other fields then mean nothing.
  std::optional<Finished> failure;
  bool exists = false;
  bool is_running = false;
  bool has_restarted = false;
  // Android keeps an app's files encrypted from a restart until the phone is unlocked.
  bool is_locked = false;
  bool is_storage_full = false;
  bool has_later_output = false;
  std::optional<int> exit_code;
  std::uint64_t trace_bytes = 0;
  std::string app;
  std::optional<int> ended_app_pid;
};

class DeviceRun {
 public:
  // Throws std::runtime_error if `name` is not of the kind that unique_name gives.
  DeviceRun(const Target& target, std::string name);
  // The runs that have started on the device, and have not been fetched.
  static std::vector<DeviceRun> all_on(const Target& target);

  const Target& target() const { return *target_; }
  const std::string& name() const { return name_; }

  // The program and arguments that run a script about this run. The script may use:
  //   $name, $run  the run's name and folder
  //   $files       the folder of the trace
  //   $as          the words that run a program as the owner of that folder
  //   is_running   a function that tells whether the recorder or its shell still runs
  //   is_full      a function that tells whether the storage is full, or all but full
  //   send         a function that sends the recorder a signal, and fails if there is none
  //   interrupt    the same for SIGINT
  std::vector<std::string> shell(const std::string& script) const;
  Finished try_script(const std::string& script) const { return run_quietly(shell(script)); }

  // Makes the run's folder. `app` is a package, or empty.
  Finished create(const std::string& app) const;
  // As `shell`, for the script that runs the recorder, which must be given "$files/pid" in full as
  // its --pid-file. If the connection drops, the script runs on.
  std::vector<std::string> recording_shell(const std::string& script) const;

  RunState state() const;
  // False if the recorder has not started yet, or has ended.
  bool interrupt() const { return try_script("interrupt").exit_code == 0; }
  void save_detail() const { try_script("send USR1"); }
  void await_end() const;
  // Interrupts the recorder until it has ended.
  void end() const;
  // False if some of the run may be left on the device.
  bool remove() const;

 private:
  const Target* target_;
  std::string name_;
};

// Passes on what a script prints after kScript. A login script may have printed something before.
class MarkedOutput {
 public:
  static constexpr char kScript[] = "echo lmprof-output-follows";
  // Gives the part of the next piece of output that comes after the mark.
  std::string_view take(std::string_view piece);

 private:
  static constexpr std::string_view kMark = "lmprof-output-follows\n";
  std::string last_bytes_;
};

}  // namespace lmprof::targets
