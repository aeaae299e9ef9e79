// One recording, from before the command starts until it has ended.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "abi/session.h"
#include "record/file_descriptor.h"

namespace lmprof::record {

struct RecordingPlan {
  std::vector<std::string> command;
  std::filesystem::path output;
  std::filesystem::path libraries;  // the folder of the probe and the collectors
  abi::Level level = abi::Level::kKernel;
};

// Gives the command's exit code, or 128 plus the signal that killed it. Throws Failure if the
// command was not started. `front` is the socket to lmprof, if there is one: see SignalRelay.
int record(const RecordingPlan& plan, FileDescriptor front);

}  // namespace lmprof::record
