// Runs one recording: sets up the session and the trace, starts the command, writes events until it
// has ended, and notes what was missed.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abi/session.h"
#include "posix/descriptor.h"
#include "record/flight/flight_plan.h"

namespace lmprof::record {

struct RecordingPlan {
  std::vector<std::string> command;
  std::filesystem::path output;
  std::filesystem::path libraries;  // the folder of the probe and the collectors
  // The same for the other C library (musl or glibc), or empty.
  std::filesystem::path other_libraries;
  abi::Level level = abi::Level::kKernel;
  bool skips_steps = false;            // at kKernel, ops are timed on as many steps as costs little
  std::optional<double> max_overhead;  // a share of the engine's time; needs `skips_steps`
  std::optional<int> sample_rate;      // call stacks in a second of each thread's CPU time
  bool allocations = false;
  abi::Emit emit = abi::Emit::kNothing;
  std::vector<abi::PhaseRule> phase_rules;
  std::chrono::milliseconds idle{1000};  // how long to measure idle power first
  std::optional<std::chrono::milliseconds> duration;
  std::optional<FlightPlan> flight;  // without it, everything is kept
  std::string start;                 // "warm" or "cold", or empty to leave the page cache alone
  // If set, standard input is a lifeline and not the command's input. When it closes, the command
  // is stopped. See targets/job.h.
  bool has_lifeline = false;
  // If set, standard input brings the readings of the device's sensors. See sensors/stream.h.
  bool receives_sensors = false;
  // Set on a remote device. The recorder writes its process id there once it is ready for signals.
  std::filesystem::path pid_file;
  // Set to record an Android app, in place of a command. The app's probe finds the session in this
  // folder.
  std::filesystem::path app_folder;
  // Set to record a process that is already running. `command` is then that process's.
  pid_t pid = 0;
};

// Gives the command's exit code, or 128 plus the signal that killed it, and 0 for a running
// process. Throws Failure if the command was not started. `parent` is the socket to lmprof, if
// there is one: see SignalRelay.
int record(const RecordingPlan& plan, posix::Descriptor parent);

}  // namespace lmprof::record
