// Runs the command again and again, here or on a device: bare, recorded, or recorded with an
// experiment.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "analysis/summary.h"
#include "posix/scratch_folder.h"
#include "targets/device.h"
#include "targets/logged_run.h"

namespace lmprof::validate {

// One line of an experiment's results, in the format that abi/experiment.h describes.
struct Result {
  std::string experiment;
  std::vector<std::uint64_t> numbers;
  std::string text;
};

struct Run {
  double ms = 0;
  std::string log;
  std::vector<Result> results;
};

class Runner {
 public:
  // An empty command stands for the calibration workload. Without a URL, it runs on this machine.
  Runner(std::vector<std::string> command, const std::optional<std::string>& url,
         const std::string& argv0);

  // With an empty level, the command runs without lmprof. Both methods throw if the command fails.
  Run run(const std::string& level);
  Run examine(const std::string& experiment, const std::string& kernels = {});

  // The trace and the summary of the last recorded run.
  std::filesystem::path trace() const { return folder_.path() / "trace"; }
  analysis::Summary summary() const;

 private:
  // `experiment` is empty, or all of kExperimentVariable but its first line.
  Run run(const std::string& level, const std::string& experiment);
  std::vector<std::string> words_for(const std::string& level, const std::string& experiment,
                                     const std::string& folder) const;
  targets::LoggedRun run_on(const targets::Device& device, const std::string& level,
                            const std::string& experiment) const;

  std::vector<std::string> command_;
  std::optional<targets::Device> device_;
  std::string libraries_;  // the recorder's folder, where the command runs
  posix::ScratchFolder folder_;
};

// The time that one stage may take.
class Budget {
 public:
  explicit Budget(double seconds) : seconds_(seconds) {}

  // Call it before each round. True for the first `fewest`, then while one more fits.
  bool allows_round(int fewest = 1) {
    const double spent =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - begin_).count();
    const int done = rounds_++;
    return done < fewest || spent + spent / done <= seconds_;
  }

 private:
  double seconds_;
  int rounds_ = 0;
  std::chrono::steady_clock::time_point begin_ = std::chrono::steady_clock::now();
};

}  // namespace lmprof::validate
