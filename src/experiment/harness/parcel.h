// Runs a script on a device, in a way that leaves nothing there. The script's output stays on the
// device until the end, since sending each token would wake the device. The device then sends a
// "parcel", with the exit code, the end of the output and the script's files, and removes them.
//
// The script's standard input is a lifeline (see targets/job.h), which it must heed.
#pragma once

#include <filesystem>
#include <limits>
#include <optional>

#include "targets/device.h"

namespace lmprof::harness {

// A path on the device for the files of one run. The folder exists only while the script runs.
std::string new_run_folder(const targets::Device& device);

// The program and arguments that run the script and print its parcel. `names` are the files in
// `run_folder` to send, which need not exist.
std::vector<std::string> words_to_send_parcel(const targets::Device& device,
                                              const std::string& run_folder,
                                              const std::string& script,
                                              const std::vector<std::string>& names);

// Writes the output to `log`, and each file that is not empty to its path in `files`. Gives the
// script's exit code, or no value if the parcel is not whole.
std::optional<int> unpack_parcel(const std::filesystem::path& parcel,
                                 const std::filesystem::path& log,
                                 const std::vector<std::filesystem::path>& files);

struct Errand {
  std::string run_folder;
  std::string script;
  std::vector<std::string> names;
  double timeout_s = std::numeric_limits<double>::infinity();
};

struct ErrandEnd {
  int exit_code = 0;
  bool timed_out = false;
};

// Runs the script to its end, and puts "log" and the named files into the folder `here`. Throws
// targets::Interrupted, or std::runtime_error if the device is lost.
ErrandEnd run_errand(const targets::Device& device, const Errand& errand,
                     const std::filesystem::path& here);

// Says which of these files the device's build lacks, and how to get them. Empty if it has all.
std::string explain_missing_parts(const targets::Device& device,
                                  const std::vector<std::string>& names);

}  // namespace lmprof::harness
