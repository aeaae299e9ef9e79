// One run of a command under the recorder, on this machine or a device. The command gets no input,
// and its output goes to a log.
#pragma once

#include "experiment/harness/testbed.h"
#include "targets/job.h"

namespace lmprof::harness {

// The files of one run. The trace is missing if the command never started.
struct RunFiles {
  std::filesystem::path stem;

  std::filesystem::path trace() const { return stem.string() + ".lmtrace"; }
  std::filesystem::path log() const { return stem.string() + ".log"; }
  // For a message: where the log is, and how it ends.
  std::string log_text() const;
};

class Recording {
 public:
  // With a `pid`, it records that process on this machine and not the command, and leaves it
  // running.
  Recording(const Testbed& testbed, const Command& command, const std::string& level,
            const std::string& start, RunFiles files, std::optional<int> pid = {});
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // Throws targets::Interrupted.
  bool ends_within(double seconds) { return job_.wait(seconds).has_value(); }
  // Stops the command if it still runs, brings its files here, and gives its exit code. Throws
  // std::runtime_error if the testbed is lost.
  int finish();

 private:
  std::filesystem::path result_archive() const { return files_.stem.string() + ".part"; }
  int unpack_parcel() const;

  const Testbed* testbed_;
  RunFiles files_;
  targets::Job job_;
};

// Waits for the testbed to cool, and runs the command to its end. Returns why the run failed, or an
// empty string.
std::string record_run(const Testbed& testbed, const Command& command, const std::string& level,
                       const Conditions& conditions, const RunFiles& files, Progress& progress);

// Such as "ended with exit code 1", or "was killed by signal 11".
std::string ending_text(int exit_code);

}  // namespace lmprof::harness
