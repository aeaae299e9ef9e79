// Runs the command again and again: bare, recorded, or recorded with an experiment.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "analysis/summary.h"
#include "posix/scratch_folder.h"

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
  Runner(std::vector<std::string> command, const std::string& argv0);

  // With an empty level, the command runs without lmprof. Both methods throw if the command fails.
  Run run(const std::string& level);
  Run examine(const std::string& experiment, const std::string& kernels = {});

  // The trace and the summary of the last recorded run.
  std::filesystem::path trace() const { return folder_.path() / "run.lmtrace"; }
  analysis::Summary summary() const;

 private:
  Run run(const std::string& level, const std::vector<std::string>& variables);

  std::vector<std::string> command_;
  std::filesystem::path recorder_;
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
