// One recording, from before the command starts until it has ended.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "abi/session.h"
#include "record/file_descriptor.h"

namespace lmprof::record {

struct RecordingPlan {
  std::vector<std::string> command;
  std::filesystem::path output;
  std::filesystem::path libraries;        // the folder of the probe and the collectors
  std::filesystem::path other_libraries;  // the same for the other of glibc and musl, if at hand
  abi::Level level = abi::Level::kKernel;
  float most_overhead = 0;  // as in abi::SessionHeader
  bool allocations = false;
  abi::Emit emit = abi::Emit::kNothing;
  std::vector<abi::PhaseRule> phase_rules;
  std::chrono::milliseconds idle{1000};  // before the command, where power is measured
  std::optional<std::chrono::milliseconds> duration;
  std::string start;  // "warm" or "cold", or empty to leave the page cache alone
  // Standard input is not the command's, and its end stops the command. See targets/job.h.
  bool has_lifeline = false;
  // Set on a device. It gets the recorder's process id once that takes signals.
  std::filesystem::path pid_file;
  // If set, no command is started. An app's probe finds the session in this folder.
  std::filesystem::path app_folder;
};

// Gives the command's exit code, or 128 plus the signal that killed it. Throws Failure if the
// command was not started. `front` is the socket to lmprof, if there is one: see SignalRelay.
int record(const RecordingPlan& plan, FileDescriptor front);

}  // namespace lmprof::record
